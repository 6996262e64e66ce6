#include "cluster/link/packet_slicer.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::milliseconds kLinkSlice{5};
// The clock is read after this many bytes.
constexpr std::size_t kBytesPerPiece = std::size_t{8} << 10;

}  // namespace

void PacketSlicer::receive(Packet packet) {
  if (waiting_.empty() && hand_on(packet)) return;
  WaitingPacket& waiting = waiting_.emplace_back(WaitingPacket{packet, std::string(packet.data)});
  waiting.packet.data = waiting.data;
}

bool PacketSlicer::hand_on(Packet& packet) {
  while (spent_ < kLinkSlice) {
    Packet piece = packet;
    piece.data = packet.data.substr(0, kBytesPerPiece);
    packet.data.remove_prefix(piece.data.size());
    packet.offset += piece.data.size();
    packet.nack = 0;
    const Instant start = timers_.now();
    handler_(piece);
    spent_ += timers_.now() - start;
    if (spent_ >= kLinkSlice) next_slice_.start({});
    if (packet.data.empty()) return true;
  }
  return false;
}

void PacketSlicer::resume() {
  spent_ = {};
  while (!waiting_.empty() && hand_on(waiting_.front().packet)) waiting_.pop_front();
}

}  // namespace spillway::cluster
