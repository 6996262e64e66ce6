// An ordered stream of bytes in each direction between two nodes, over a bus that may lose any
// packet. Each packet says where it belongs and what has arrived, so a hole is seen and sent again.
// It does no I/O, and belongs to the realm's thread.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "cluster/log.hpp"
#include "cluster/standing.hpp"
#include "policy/sink.hpp"

namespace spillway::cluster {

struct Packet {
  static constexpr std::uint8_t kFormat = 1;

  // Nothing if it is damaged, or of another format.
  static std::optional<Packet> parse(std::string_view bytes);

  MemberId from{};
  Position applied = 0;        // of the shared log, by the sender
  std::uint64_t offset = 0;    // of `data` in its stream; without data, how much was sent
  std::uint64_t received = 0;  // of the other stream
  std::uint64_t credit = 0;    // the offset up to which that may be sent
  std::uint8_t misses = 0;     // nonzero to have all after `received` sent again
  std::string_view data;
};

class Channel final : public policy::Sink {
 public:
  // Sent and not yet acknowledged. It bounds what NATS must hold for a node that does not read.
  static constexpr std::uint64_t kWindow = std::uint64_t{4} << 20;

  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void transmit(std::string_view packet) = 0;
    // The most that transmit() takes.
    virtual std::size_t max_packet() const = 0;
    virtual Position applied() const = 0;
    virtual bool wants_more() const = 0;
    // The next bytes of the stream, cut anywhere.
    virtual void on_bytes(std::string_view bytes) = 0;
    virtual void on_writable() = 0;
  };

  Channel(MemberId self, Owner& owner) : self_(self), owner_(owner) {}

  std::size_t write(std::span<const FrameRef> frames) override;
  void receive(const Packet& packet, Instant now);
  // A packet without data. Sent regularly, it also reveals a hole at the end of the stream.
  void send_status(bool misses = false);

  std::uint64_t unacknowledged() const { return written_ - acknowledged_; }

 private:
  struct Kept {
    std::uint64_t offset;
    FrameRef frame;
  };

  void on_acknowledged(const Packet& packet);
  void send_data();
  void begin_packet(bool misses);

  const MemberId self_;
  Owner& owner_;
  std::string packet_;

  std::deque<Kept> kept_;
  std::uint64_t written_ = 0;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t credit_ = kWindow;
  bool blocked_ = false;

  std::uint64_t received_ = 0;
  std::uint64_t told_received_ = 0;
  std::uint64_t granted_ = kWindow;
  Instant next_complaint_;
};

}  // namespace spillway::cluster
