#include "cluster/link/reliable_stream.hpp"

#include <algorithm>

#include "cluster/wire.hpp"

namespace spillway::cluster {
namespace {

constexpr std::size_t kMaxPacket = std::size_t{256} << 10;
// Packets already in flight reveal the same loss again, so nacks are rate-limited.
constexpr std::chrono::milliseconds kNackInterval{200};

}  // namespace

std::optional<Packet> Packet::parse(std::string_view bytes) {
  wire::Reader reader(bytes);
  if (reader.get<std::uint8_t>() != kFormat) return std::nullopt;
  Packet packet;
  reader.read(packet.from, packet.applied, packet.offset, packet.received, packet.credit,
              packet.nack);
  packet.data = reader.rest();
  return reader.intact() ? std::optional(packet) : std::nullopt;
}

std::size_t ReliableStream::write(std::span<const FrameRef> frames) {
  std::size_t taken = 0;
  for (; taken < frames.size() && unacknowledged() < kWindow; ++taken) {
    unacked_.push_back({written_, frames[taken]});
    written_ += frames[taken]->size();
  }
  blocked_ = taken < frames.size();
  send_data();
  return taken;
}

void ReliableStream::receive(const Packet& packet, Instant now) {
  on_acknowledged(packet);
  if (packet.offset > received_) {
    if (now < next_nack_) return;
    next_nack_ = now + kNackInterval;
    return send_status(true);
  }
  const std::uint64_t known = received_ - packet.offset;
  if (known >= packet.data.size()) return;
  received_ += packet.data.size() - known;
  owner_.on_bytes(packet.data.substr(known));
  if (received_ - last_ack_sent_ >= kWindow / 8) send_status();
}

void ReliableStream::send_status(bool nack) {
  begin_packet(nack);
  owner_.transmit(packet_);
}

void ReliableStream::on_acknowledged(const Packet& packet) {
  acknowledged_ = std::clamp(packet.received, acknowledged_, written_);
  credit_ = std::max(credit_, packet.credit);
  sent_ = packet.nack != 0 ? acknowledged_ : std::max(sent_, acknowledged_);
  while (!unacked_.empty() &&
         unacked_.front().offset + unacked_.front().frame->size() <= acknowledged_) {
    unacked_.pop_front();
  }
  send_data();
  if (blocked_ && unacknowledged() < kWindow) {
    blocked_ = false;
    owner_.on_writable();
  }
}

void ReliableStream::send_data() {
  const std::uint64_t end = std::min(written_, credit_);
  if (sent_ >= end) return;
  const std::size_t max_size = std::min(owner_.max_packet(), kMaxPacket);
  auto next = std::prev(std::ranges::upper_bound(unacked_, sent_, {}, &UnackedFrame::offset));
  while (sent_ < end) {
    begin_packet(false);
    while (sent_ < end && packet_.size() < max_size) {
      const std::string_view part = next->frame->bytes().substr(
          sent_ - next->offset, std::min<std::uint64_t>(end - sent_, max_size - packet_.size()));
      packet_ += part;
      sent_ += part.size();
      if (sent_ == next->offset + next->frame->size()) ++next;
    }
    owner_.transmit(packet_);
  }
}

void ReliableStream::begin_packet(bool nack) {
  if (owner_.can_receive()) granted_ = received_ + kWindow;
  last_ack_sent_ = received_;
  packet_.clear();
  wire::put(packet_, Packet::kFormat, self_, owner_.applied(), sent_, received_, granted_,
            static_cast<std::uint8_t>(nack));
}

}  // namespace spillway::cluster
