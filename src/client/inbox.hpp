// The messages that have been received and not yet handled, in order. A handler that waits for a
// reply takes that one out of turn, and the others keep their places. It belongs to the client's
// thread.
#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "client/request.hpp"
#include "transports/channel.hpp"
#include "wamp/decoder.hpp"

namespace spillway::client {

// Far past the default of a router, which has checked every message against its own limit.
inline constexpr std::size_t kMaxNesting = 1000;

class Inbox {
 public:
  // A position counts the messages that the session received before that one.
  struct Entry {
    FrameRef frame;  // null for a reply that was taken out of turn
    std::uint64_t position = 0;
  };
  struct Reply {
    Outcome outcome;
    std::uint64_t position = 0;
  };

  explicit Inbox(transports::Channel& channel) : channel_(channel) {}

  // Waits for more messages, a wake() or the deadline.
  void fill(Instant deadline);
  // Whether nothing will be added.
  bool complete() const { return complete_; }
  std::size_t size() const { return frames_.size(); }
  bool empty() const { return frames_.empty(); }

  Entry pop();
  // Leaves the views of the message that is being handled valid.
  std::optional<Reply> take_reply(RequestId request);
  bool holds_interrupt(RequestId invocation);

 private:
  // Where a reply or an INTERRUPT lies. A call may have many replies.
  struct Mark {
    bool is_interrupt = false;
    RequestId request{};
    std::uint64_t position = 0;
    // NOLINTNEXTLINE(modernize-use-nullptr): it sees the 0 that the comparison is made with.
    auto operator<=>(const Mark&) const = default;
  };

  void look_ahead();
  std::optional<Mark> first_mark(bool is_interrupt, RequestId request);
  void mark(bool is_interrupt, RequestId request);

  transports::Channel& channel_;
  std::vector<FrameRef> batch_;
  std::deque<FrameRef> frames_;
  std::uint64_t first_position_ = 0;
  bool complete_ = false;

  // Each message is looked at once, however many replies are waited for.
  wamp::Decoder scout_{kMaxNesting};
  std::uint64_t scouted_to_ = 0;
  std::set<Mark> marks_;
  std::deque<Mark> marks_in_order_;
};

}  // namespace spillway::client
