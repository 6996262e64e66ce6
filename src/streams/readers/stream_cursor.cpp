#include "streams/readers/stream_cursor.hpp"

#include <algorithm>

#include "streams/render.hpp"

namespace spillway::streams {
namespace {

using store::BatchLimit;
using store::Page;

// A page is well below the session's limits, so that following alone does not make a client slow.
BatchLimit page_for(const SlowClientPolicy& policy) {
  const auto within = [](std::uint64_t usual, std::optional<std::uint64_t> limit) {
    return limit ? std::clamp<std::uint64_t>(*limit / 4, 1, usual) : usual;
  };
  return {within(256, policy.max_events), within(256 << 10, policy.max_bytes)};
}

}  // namespace

StreamCursor::StreamCursor(Context& context, Session& session, std::string stream, Sequence after)
    : context_(context),
      session_(session),
      stream_(std::move(stream)),
      after_(after),
      retry_(context.realm.timers(), [this] { read(); }) {}

void StreamCursor::on_growth(Sequence last) {
  last_ = std::max(last_, last);
  if (!busy_) read();
}

void StreamCursor::rewind(Sequence kept) {
  ++rewinds_;
  last_ = std::min(last_, kept);
  if (after_ <= kept) return;
  after_ = kept;
  context_.send_gap_notice(session_, {stream_, "", "rewound", std::nullopt, kept + 1});
}

void StreamCursor::read() {
  busy_ = after_ < last_ && !context_.stopping;
  if (!busy_) return;
  context_.store.read(stream_, {{after_ + 1, kMaxId}, page_for(session_.effective_policy)},
                      [weak = weak_from_this(), rewinds = rewinds_](const Expected<Page>& page) {
                        const auto self = weak.lock();
                        if (!self) return;
                        if (self->rewinds_ != rewinds) return self->read();
                        self->deliver(page);
                      });
}

void StreamCursor::deliver(const Expected<Page>& page) {
  if (!page || (page->events.empty() && after_ + 1 >= page->retained.first)) {
    context_.report(page ? Failure{"the store lacks events that it has counted"} : page.error(),
                    {{"stream", stream_}});
    return retry_.start(kRetryAfter);
  }
  if (after_ + 1 < page->retained.first) {
    context_.send_gap_notice(
        session_, {stream_, "", "retention", page->retained.first - after_ - 1, after_ + 1});
    after_ = page->retained.first - 1;
  }
  for (const Event& event : page->events) {
    after_ = event.sequence;
    if (!context_.visibility.allows(session_, event)) continue;
    if (auto item = render(session_, fields_of(stream_, event), event)) {
      const std::string args = list_of(session_.serializer, {std::move(*item)});
      context_.realm.broker().publish_meta_to(session_, kOnEvent,
                                              wamp::Payload{session_.serializer, args});
    } else {
      context_.send_gap_notice(session_, {stream_, "", std::string(item.error().reason), 1,
                                          event.sequence, event.publication});
    }
  }
  session_.peer.await_low_watermark(weak_from_this());
}

}  // namespace spillway::streams
