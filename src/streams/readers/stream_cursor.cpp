#include "streams/readers/stream_cursor.hpp"

#include <algorithm>
#include <utility>

#include "streams/corrupt_events.hpp"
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

StreamCursor::StreamCursor(Context& context, Session& session, Selection events, std::string label)
    : context_(context),
      session_(session),
      events_(std::move(events)),
      label_(std::move(label)),
      retry_(context.realm.timers(), [this] { read(); }),
      watch_(context.tail_of(stream_), events_.filter, *this) {}

void StreamCursor::start(std::optional<Sequence> after, SequenceRange retained) {
  after_ = after.value_or(retained.first - 1);
  last_ = std::max(retained.last, context_.tail_of(stream_).last());
  starts_at_oldest_ = !after && events_.filter && after_ < last_;
  read();
}

void StreamCursor::rewind(Sequence kept) {
  ++rewinds_;
  last_ = std::min(last_, kept);
  if (after_ <= kept) return;
  after_ = kept;
  send_gap({stream_, "", "rewound", std::nullopt, kept + 1});
}

void StreamCursor::on_events(std::span<const Event* const> events, std::size_t& budget) {
  const BatchLimit page = page_for(session_.effective_policy);
  for (const Event* event : events) {
    if (event->sequence <= after_) continue;
    const bool is_first = event == events.front();
    if (after_ < last_ || in_outbox_.count >= page.count || in_outbox_.bytes >= page.bytes ||
        (!is_first && budget == 0)) {
      return on_range({event->sequence, events.back()->sequence});
    }
    if (!is_first) --budget;
    deliver(*event);
  }
  // Asking makes the outbox write at once, so it is not done for each event.
  if (2 * in_outbox_.count >= page.count || 2 * in_outbox_.bytes >= page.bytes) await_outbox();
}

void StreamCursor::on_range(SequenceRange range) {
  if (after_ >= last_) after_ = std::max(after_, range.first - 1);
  last_ = std::max(last_, range.last);
  read();
}

void StreamCursor::await_outbox() {
  if (awaited_) return;
  awaited_ = in_outbox_;
  session_.peer.await_low_watermark(weak_from_this());
}

void StreamCursor::on_low_watermark() {
  const Amount written = std::exchange(awaited_, {}).value_or(Amount{});
  in_outbox_ = {in_outbox_.count - written.count, in_outbox_.bytes - written.bytes};
  read();
}

void StreamCursor::read() {
  if (after_ >= last_ || is_reading_ || retry_.running() || context_.stopping) return;
  if (in_outbox_.count > 0) return await_outbox();
  is_reading_ = true;
  // What comes later with a filter, the tail finds at less cost.
  const SequenceRange range{after_ + 1, events_.filter ? last_ : kMaxId};
  context_.store.read(
      stream_, {range, page_for(session_.effective_policy), /*reverse=*/false, events_.filter},
      [weak = weak_from_this(), rewinds = rewinds_, last = last_](const Expected<Page>& page) {
        const auto self = weak.lock();
        if (!self) return;
        if (self->rewinds_ == rewinds) self->take(page, last);
        self->is_reading_ = false;
        self->read();
      });
}

void StreamCursor::take(const Expected<Page>& page, Sequence requested_last) {
  const bool is_empty = page && page->events.empty() && !page->stopped_at;
  const bool is_searched = is_empty && events_.filter && page->retained.last >= requested_last;
  if (!page || (is_empty && !is_searched && after_ + 1 >= page->retained.first)) {
    context_.report(page ? lacks_events() : page.error(), {{"stream", stream_}});
    return retry_.start(kRetryAfter);
  }
  skip_lost(page->retained.first);
  CorruptEvents corrupt;
  const auto report_corrupt = [&] {
    for (policy::Gap& gap : corrupt.report(context_)) send_gap(std::move(gap));
  };
  for (const Event& event : page->events) {
    if (!event.is_corrupt || corrupt.is_full()) report_corrupt();
    event.is_corrupt ? corrupt.add(stream_, event.sequence) : deliver(event);
    after_ = event.sequence;
  }
  report_corrupt();
  after_ = std::max(after_, is_searched ? requested_last : page->stopped_at.value_or(0));
  if (in_outbox_.count > 0) await_outbox();
}

void StreamCursor::skip_lost(Sequence first_retained) {
  const bool is_expected = std::exchange(starts_at_oldest_, false);
  if (after_ + 1 >= first_retained) return;
  const Sequence first_lost = std::exchange(after_, first_retained - 1) + 1;
  if (is_expected) return;
  // The topics of the lost events are gone with them.
  const auto dropped = events_.filter ? std::nullopt : std::optional(first_retained - first_lost);
  send_gap({stream_, "", "retention", dropped, first_lost});
}

void StreamCursor::deliver(const Event& event) {
  after_ = event.sequence;
  if (!context_.visibility.allows(session_, event)) return;
  Value fields = fields_of(stream_, event);
  if (!label_.empty()) fields["label"] = label_;
  auto item = render(session_, fields, event);
  if (!item) {
    return send_gap(
        {stream_, "", std::string(item.error().reason), 1, event.sequence, event.publication});
  }
  in_outbox_ = {in_outbox_.count + 1, in_outbox_.bytes + event.size()};
  const std::string args = list_of(session_.serializer, {std::move(*item)});
  context_.realm.broker().publish_meta_to(session_, kOnEvent,
                                          wamp::Payload{session_.serializer, args});
}

void StreamCursor::send_gap(policy::Gap gap) {
  gap.label = label_;
  ++in_outbox_.count;
  context_.send_gap_notice(session_, std::move(gap));
}

}  // namespace spillway::streams
