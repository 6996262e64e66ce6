// One follower's position in one stream. It has at most a page of events in the session's outbox.
// While a follower with a filter keeps up, the stream's tail gives it its events, and otherwise it
// reads them from the store. Owned by the realm's thread, and must not outlive its session.
#pragma once

#include <memory>

#include "policy/peer.hpp"
#include "streams/context.hpp"

namespace spillway::streams {

class StreamCursor final : public policy::Producer,
                           public StreamTail::Watcher,
                           public std::enable_shared_from_this<StreamCursor> {
 public:
  StreamCursor(Context& context, Session& session, Selection events, std::string label);

  const Selection& events() const { return events_; }

  // Without `after` it starts at the oldest event.
  void start(std::optional<Sequence> after, SequenceRange retained);
  // The stream has lost the events after `kept`.
  void rewind(Sequence kept);

 private:
  struct Amount {
    std::size_t count = 0;
    std::size_t bytes = 0;
  };

  void on_events(std::span<const Event* const> events, std::size_t& budget) override;
  void on_range(SequenceRange range) override;
  void on_low_watermark() override;

  void read();
  void take(const Expected<store::Page>& page, Sequence requested_last);
  void skip_lost(Sequence first_retained);
  void deliver(const Event& event);
  void send_gap(policy::Gap gap);
  void await_outbox();

  Context& context_;
  Session& session_;
  const Selection events_;
  const std::string& stream_ = events_.stream.name;
  const std::string label_;
  Sequence after_ = 0;
  // The follower must read up to here. None of the events that the tail has seen since is for it.
  Sequence last_ = 0;
  std::uint64_t rewinds_ = 0;      // a page requested before a rewind may hold lost events
  Amount in_outbox_;               // as far as is known
  std::optional<Amount> awaited_;  // the part of that which the next watermark confirms
  bool is_reading_ = false;
  bool starts_at_oldest_ = false;  // whichever that is when the first page is read
  Timer retry_;
  StreamTail::Watch watch_;
};

}  // namespace spillway::streams
