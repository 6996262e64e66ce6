#include "meta/streams/follow.hpp"

#include <algorithm>

#include "meta/streams/render.hpp"

namespace spillway::meta::streams {
namespace {

using store::streams::Page;
using store::streams::Portion;

constexpr Milliseconds kLongestPause{100};

// Well inside the session's limits, so that following does not by itself make a client slow.
Portion page_for(const SlowClientPolicy& policy) {
  const auto within = [](std::uint64_t usual, std::optional<std::uint64_t> limit) {
    return limit ? std::clamp<std::uint64_t>(*limit / 4, 1, usual) : usual;
  };
  return {within(256, policy.max_events), within(256 << 10, policy.max_bytes)};
}

}  // namespace

Follow::Follow(Context& context, Session& session, std::string stream, Sequence after)
    : context_(context),
      session_(session),
      stream_(std::move(stream)),
      after_(after),
      poll_(context.realm.timers(), [this] { ask_backlog(); }) {}

void Follow::reach(Sequence last) {
  last_ = std::max(last_, last);
  if (!busy_) read();
}

void Follow::read() {
  busy_ = after_ < last_ && !context_.stopping;
  if (!busy_) return;
  context_.store.read(stream_, {{after_ + 1, kMaxId}, page_for(session_.policy_in_force)},
                      [weak = weak_from_this()](const Expected<Page>& page) {
                        if (const auto self = weak.lock()) self->deliver(page);
                      });
}

void Follow::deliver(const Expected<Page>& page) {
  sent_when_out_.reset();
  pause_ = Milliseconds{1};
  if (!page || (page->events.empty() && after_ + 1 >= page->held.first)) {
    context_.report(page ? Failure{"the store lacks events that it has counted"} : page.error(),
                    {{"stream", stream_}});
    return poll_.start(kRetryAfter);
  }
  if (after_ + 1 < page->held.first) {
    context_.readers.tell(session_,
                          {stream_, "", "retention", page->held.first - after_ - 1, after_ + 1});
    after_ = page->held.first - 1;
  }
  for (const Event& event : page->events) {
    after_ = event.sequence;
    if (!context_.readers.admits(session_, event)) continue;
    if (auto item = render(session_, fields_of(stream_, event), event)) {
      const std::string args = list_of(session_.serializer, {std::move(*item)});
      context_.realm.broker().announce_privately(session_, kOnEvent,
                                                 wamp::Payload{session_.serializer, args});
    } else {
      context_.readers.tell(session_, {stream_, "", item.error().reason, 1, event.sequence});
    }
  }
  ask_backlog();
}

void Follow::ask_backlog() {
  session_.peer.report_backlog([weak = weak_from_this()](const policy::BacklogReport& report) {
    if (const auto self = weak.lock()) self->on_backlog(report);
  });
}

// The outbox need not empty, as the session may have other busy subscriptions.
void Follow::on_backlog(const policy::BacklogReport& report) {
  if (!sent_when_out_) sent_when_out_ = report.sent + report.queued_events;
  if (report.queued_events == 0 || report.sent >= *sent_when_out_) return read();
  poll_.start(pause_);
  pause_ = std::min(2 * pause_, kLongestPause);
}

}  // namespace spillway::meta::streams
