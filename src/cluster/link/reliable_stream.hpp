// A reliable, ordered byte stream in each direction between two nodes, over a bus that may lose
// packets. Each packet carries its offset and an acknowledgement, so that loss is detected and
// repaired by retransmission. It does no I/O, and belongs to the realm's thread.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "cluster/log.hpp"
#include "cluster/membership_view.hpp"
#include "policy/frame_sink.hpp"

namespace spillway::cluster {

struct Packet {
  static constexpr std::uint8_t kFormat = 1;

  // Empty if the packet is damaged or has another format.
  static std::optional<Packet> parse(std::string_view bytes);

  MemberId from{};
  Position applied = 0;        // how far the sender has applied the state log
  std::uint64_t offset = 0;    // of `data` in the stream; without data, the bytes sent so far
  std::uint64_t received = 0;  // acknowledges the opposite stream up to this offset
  std::uint64_t credit = 0;    // the opposite stream may be sent up to this offset
  std::uint8_t nack = 0;       // nonzero asks for all after `received` to be sent again
  std::string_view data;
};

class ReliableStream final : public policy::FrameSink {
 public:
  // The limit on unacknowledged bytes. It bounds what NATS buffers for a node that does not read.
  static constexpr std::uint64_t kWindow = std::uint64_t{4} << 20;

  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void transmit(std::string_view packet) = 0;
    // The largest packet that transmit() accepts.
    virtual std::size_t max_packet() const = 0;
    virtual Position applied() const = 0;
    virtual bool can_receive() const = 0;
    // Delivers the next bytes of the stream, split at arbitrary points.
    virtual void on_bytes(std::string_view bytes) = 0;
    virtual void on_writable() = 0;
  };

  ReliableStream(MemberId self, Owner& owner) : self_(self), owner_(owner) {}

  std::size_t write(std::span<const FrameRef> frames) override;
  void receive(const Packet& packet, Instant now);
  // Sends a packet without data. Sent regularly, it also reveals loss at the end of the stream.
  void send_status(bool nack = false);

  std::uint64_t unacknowledged() const { return written_ - acknowledged_; }
  // Whether neither side waits for a packet from this one.
  bool is_at_rest() const {
    return unacknowledged() == 0 && last_ack_sent_ == received_ && granted_ == received_ + kWindow;
  }

 private:
  struct UnackedFrame {
    std::uint64_t offset;
    FrameRef frame;
  };

  void on_acknowledged(const Packet& packet);
  void send_data();
  void begin_packet(bool nack);

  const MemberId self_;
  Owner& owner_;
  std::string packet_;

  std::deque<UnackedFrame> unacked_;
  std::uint64_t written_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t credit_ = kWindow;
  bool blocked_ = false;

  std::uint64_t received_ = 0;
  std::uint64_t last_ack_sent_ = 0;
  std::uint64_t granted_ = kWindow;
  Instant next_nack_;
};

}  // namespace spillway::cluster
