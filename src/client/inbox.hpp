// The client's queue of received messages that are not yet handled. A handler that waits for a
// reply takes that reply out of order, and the other messages keep their order. Owned by the
// client's thread.
#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "client/request.hpp"
#include "transports/client_channel.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::client {

// Far above a router's default. The router has already checked each message against its own limit.
inline constexpr std::size_t kMaxNesting = 1000;

class Inbox {
 public:
  // A message's position is the number of messages that the session received before it.
  struct Entry {
    FrameRef frame;  // null if take_reply() has removed it
    std::uint64_t position = 0;
  };
  struct Reply {
    FrameRef frame;
    wamp::Message message;  // its views last until the inbox is next searched
    std::uint64_t position = 0;
  };

  explicit Inbox(transports::ClientChannel& channel) : channel_(channel) {}

  // Waits for more messages, a wake() or the deadline.
  void fill(Instant deadline);
  // Whether the input has ended, so that no more messages will be added.
  bool complete() const { return complete_; }
  std::size_t size() const { return frames_.size(); }
  bool empty() const { return frames_.empty(); }

  Entry pop();
  // Removes the next reply to `request`. Views into the message being handled stay valid.
  std::optional<Reply> take_reply(RequestId request);
  bool has_interrupt(RequestId invocation);

 private:
  // The position of a reply or an INTERRUPT. A call may have many replies.
  struct IndexEntry {
    bool is_interrupt = false;
    RequestId request{};
    std::uint64_t position = 0;
    // NOLINTNEXTLINE(modernize-use-nullptr): it sees the 0 that the comparison is made with.
    auto operator<=>(const IndexEntry&) const = default;
  };

  void look_ahead();
  std::optional<IndexEntry> find_first(bool is_interrupt, RequestId request);
  void add_to_index(bool is_interrupt, RequestId request);

  transports::ClientChannel& channel_;
  std::vector<FrameRef> batch_;
  std::deque<FrameRef> frames_;
  std::uint64_t first_position_ = 0;
  bool complete_ = false;

  // Each message is indexed once, however many replies are awaited.
  wamp::Decoder lookahead_decoder_{kMaxNesting};
  std::uint64_t indexed_to_ = 0;
  std::set<IndexEntry> index_;
  std::deque<IndexEntry> index_in_order_;
};

}  // namespace spillway::client
