#include "streams/readers/read_api.hpp"

#include "base/log.hpp"
#include "streams/readers/position.hpp"
#include "streams/render.hpp"

namespace spillway::streams {
namespace {

constexpr std::string_view kRead = "spillway.stream.read";
constexpr std::uint64_t kMaxWaitMs = 3'600'000;
constexpr std::size_t kMaxWaitingReads = 1024;  // waiting reads per session

WampError behind(const std::string& stream, Sequence wanted) {
  return {kBehind, fmt::format("stream {} has not reached sequence {}", quote(stream), wanted)};
}

void send(Context& context, const Reply& reply, const std::string& stream, Session& reader,
          ScanResult& found) {
  Value bounds{{"first_sequence", found.retained.first}, {"current_sequence", found.retained.last}};
  const Value corrupt = found.corrupt.report_to(context, reader, kRead);
  if (!corrupt.empty()) bounds["corrupt"] = corrupt;
  render_list(
      context, reader, reply,
      [stream, events = std::move(found.events), next = std::size_t{0}](EventList& list) mutable {
        if (next == events.size()) return false;
        const Event event = std::move(events[next++]);
        return list.add(fields_of(stream, event), event);
      },
      [reply, bounds](Serializer serializer, const std::string& list) {
        reply.result_with(
            {serializer, list_of(serializer, {dictionary_of(serializer, bounds, "events", list)})});
      },
      corrupt);
}

}  // namespace

ReadApi::ReadApi(Context& context) : context_(context) {
  context.add_reading_procedure(
      {kRead,
       Scope::realm,
       {required("stream", Type::text), optional("after", Type::count),
        optional("limit", Type::count), optional("min_sequence", Type::count),
        optional("wait_ms", Type::count).within(0, kMaxWaitMs),
        optional("from_publication", Type::count), optional("after_publication", Type::count),
        kTopicParameter, kMatchParameter},
       std::bind_front(&ReadApi::read, this)});
  context.realm.add_observer(*this);
}

void ReadApi::on_growth(const std::string& stream, Sequence last) {
  for (auto waiter = waiters_.lower_bound({stream, 0});
       waiter != waiters_.end() && waiter->first.first == stream && waiter->first.second <= last;) {
    const Read read = stop_waiting(waiter++);
    context_.limiter.read_when_possible(read.scan.reader, [this, read] { serve(read); });
  }
}

void ReadApi::on_rewind(const std::string& stream, Sequence kept) {
  for (auto next = waiters_.lower_bound({stream, 0});
       next != waiters_.end() && next->first.first == stream;) {
    const auto waiter = next++;
    const Sequence after = waiter->second.read.scan.range.first - 1;
    if (after > kept) refuse_rewound(stop_waiting(waiter).reply, stream, after, kept);
  }
}

void ReadApi::read(const ProcedureCall& call) {
  const auto position = position_in(call);
  if (!position) return;
  const auto events = context_.readable_events(call);
  if (!events) return;
  const std::string& stream = events->stream.name;
  Read request{
      {call.caller.id, stream, {position->after + 1, kMaxId}, limit_in(call), events->filter},
      call.reply,
      call.find<PublicationId>("from_publication"),
      call.get<Sequence>("min_sequence", 0)};
  if (request.min_sequence == 0 && position->after == 0) return serve(std::move(request));

  const Milliseconds timeout{call.get<std::int64_t>("wait_ms", 0)};
  check_position(context_, stream, *position, call.caller.id, call.reply,
                 [this, request, timeout](std::optional<Start> at) {
                   if (at) wait(request, at->retained.last, timeout);
                 });
}

void ReadApi::wait(const Read& read, Sequence last, Milliseconds timeout) {
  if (context_.realm.find(read.scan.reader) == nullptr) return;
  // The stream may have grown since the store read `last`.
  if (std::max(last, context_.tail_of(read.scan.stream).last()) >= read.min_sequence)
    return serve(read);
  if (timeout == Milliseconds{})
    return read.reply.refuse(behind(read.scan.stream, read.min_sequence));
  std::size_t& waiting = waiting_[read.scan.reader];
  if (waiting == kMaxWaitingReads) {
    return read.reply.refuse(
        {realm::error::kLimitExceeded,
         fmt::format("a session may have {} reads waiting", kMaxWaitingReads)});
  }
  ++waiting;
  const auto waiter =
      waiters_.emplace(std::pair(read.scan.stream, read.min_sequence), Waiter{read});
  waiter->second.deadline = std::make_unique<Timer>(context_.realm.timers(), [this, waiter] {
    const Read late = stop_waiting(waiter);
    late.reply.refuse(behind(late.scan.stream, late.min_sequence));
  });
  waiter->second.deadline->start(timeout);
}

ReadApi::Read ReadApi::stop_waiting(Waiters::iterator waiter) {
  Read read = std::move(waiter->second.read);
  waiters_.erase(waiter);
  if (--waiting_[read.scan.reader] == 0) waiting_.erase(read.scan.reader);
  return read;
}

void ReadApi::serve(Read read) {
  if (!read.from) {
    const auto then = std::bind_front(send, std::ref(context_), read.reply, read.scan.stream);
    return scan(context_, std::move(read.scan), read.reply, then);
  }
  const Selection events{context_.streams().at(read.scan.stream), read.scan.filter};
  find_publication(context_, events, *read.from, read.scan.reader, read.reply,
                   [this, read](std::optional<Start> at) mutable {
                     if (!at) return;
                     read.scan.range.first = at->after + 1;
                     read.from.reset();
                     serve(std::move(read));
                   });
}

void ReadApi::on_leave(Session& session) {
  if (waiting_.erase(session.id) == 0) return;
  std::erase_if(waiters_,
                [&](const auto& waiter) { return waiter.second.read.scan.reader == session.id; });
}

}  // namespace spillway::streams
