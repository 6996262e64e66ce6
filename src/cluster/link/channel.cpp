#include "cluster/link/channel.hpp"

#include <algorithm>

#include "cluster/wire.hpp"

namespace spillway::cluster {
namespace {

constexpr std::size_t kLargestPacket = std::size_t{256} << 10;
// What was under way when a hole was reported shows the same hole.
constexpr std::chrono::milliseconds kBetweenComplaints{200};

}  // namespace

std::optional<Packet> Packet::parse(std::string_view bytes) {
  wire::Reader reader(bytes);
  if (reader.get<std::uint8_t>() != kFormat) return std::nullopt;
  Packet packet;
  reader.read(packet.from, packet.applied, packet.offset, packet.received, packet.credit,
              packet.misses);
  packet.data = reader.rest();
  return reader.intact() ? std::optional(packet) : std::nullopt;
}

std::size_t Channel::write(std::span<const FrameRef> frames) {
  std::size_t taken = 0;
  for (; taken < frames.size() && unacknowledged() < kWindow; ++taken) {
    kept_.push_back({written_, frames[taken]});
    written_ += frames[taken]->size();
  }
  blocked_ = taken < frames.size();
  send_data();
  return taken;
}

void Channel::receive(const Packet& packet, Instant now) {
  on_acknowledged(packet);
  if (packet.offset > received_) {
    if (now < next_complaint_) return;
    next_complaint_ = now + kBetweenComplaints;
    return send_status(true);
  }
  const std::uint64_t known = received_ - packet.offset;
  if (known >= packet.data.size()) return;
  received_ += packet.data.size() - known;
  owner_.on_bytes(packet.data.substr(known));
  if (received_ - told_received_ >= kWindow / 8) send_status();
}

void Channel::send_status(bool misses) {
  begin_packet(misses);
  owner_.transmit(packet_);
}

void Channel::on_acknowledged(const Packet& packet) {
  acknowledged_ = std::clamp(packet.received, acknowledged_, written_);
  credit_ = std::max(credit_, packet.credit);
  sent_ = packet.misses != 0 ? acknowledged_ : std::max(sent_, acknowledged_);
  while (!kept_.empty() && kept_.front().offset + kept_.front().frame->size() <= acknowledged_) {
    kept_.pop_front();
  }
  send_data();
  if (blocked_ && unacknowledged() < kWindow) {
    blocked_ = false;
    owner_.on_writable();
  }
}

void Channel::send_data() {
  const std::uint64_t end = std::min(written_, credit_);
  if (sent_ >= end) return;
  const std::size_t largest = std::min(owner_.max_packet(), kLargestPacket);
  auto next = std::prev(std::ranges::upper_bound(kept_, sent_, {}, &Kept::offset));
  while (sent_ < end) {
    begin_packet(false);
    while (sent_ < end && packet_.size() < largest) {
      const std::string_view part = next->frame->bytes().substr(
          sent_ - next->offset, std::min<std::uint64_t>(end - sent_, largest - packet_.size()));
      packet_ += part;
      sent_ += part.size();
      if (sent_ == next->offset + next->frame->size()) ++next;
    }
    owner_.transmit(packet_);
  }
}

void Channel::begin_packet(bool misses) {
  if (owner_.wants_more()) granted_ = received_ + kWindow;
  told_received_ = received_;
  packet_.clear();
  wire::put(packet_, Packet::kFormat, self_, owner_.applied(), sent_, received_, granted_,
            static_cast<std::uint8_t>(misses));
}

}  // namespace spillway::cluster
