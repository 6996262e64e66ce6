#include "meta/streams/reads.hpp"

#include "meta/streams/arguments.hpp"
#include "meta/streams/render.hpp"
#include "policy/log.hpp"

namespace spillway::meta::streams {
namespace {

using store::streams::Located;
using store::streams::Page;

constexpr std::uint64_t kLongestWaitMs = 3'600'000;
constexpr std::size_t kMostWaiting = 1024;  // reads of one session

Refusal behind(const std::string& stream, Sequence wanted) {
  return {kBehind, fmt::format("stream {} has not reached sequence {}", quote(stream), wanted)};
}

void send(const Reply& reply, const std::string& stream, const Session& reader,
          const Found& found) {
  EventList events(reader);
  for (const Event& event : found.events) {
    if (!events.add(fields_of(stream, event), event)) break;
  }
  if (const auto& refusal = events.refusal()) return reply.refuse(*refusal);
  const Value bounds{{"first_sequence", found.held.first}, {"current_sequence", found.held.last}};
  const Serializer serializer = reader.serializer;
  const auto args =
      list_of(serializer, {dictionary_of(serializer, bounds, "events", events.list())});
  reply.result_with({serializer, args});
}

}  // namespace

Reads::Reads(Context& context) : context_(context) {
  context.add_reading_procedure(
      {"spillway.stream.read",
       Scope::realm,
       {required("stream", Type::text), optional("after", Type::count),
        optional("limit", Type::count), optional("min_sequence", Type::count),
        optional("wait_ms", Type::count), optional("from_publication", Type::count)},
       std::bind_front(&Reads::read, this)});
  context.realm.add_observer(*this);
}

void Reads::on_growth(const std::string& stream, Sequence last) {
  for (auto waiter = waiters_.lower_bound({stream, 0});
       waiter != waiters_.end() && waiter->first.first == stream && waiter->first.second <= last;) {
    answer(stop_waiting(waiter++));
  }
}

void Reads::read(const ProcedureCall& call) {
  if (!check_not_both(call, "after", "from_publication") ||
      !check_range(call, "wait_ms", 0, kLongestWaitMs)) {
    return;
  }
  const StreamSettings* stream = context_.readable_stream(call);
  if (stream == nullptr) return;
  Read request{
      {call.caller.id, stream->name, {call.get<Sequence>("after", 0) + 1, kMaxId}, limit_in(call)},
      call.reply,
      given<PublicationId>(call, "from_publication"),
      call.get<Sequence>("min_sequence", 0)};
  if (request.min_sequence == 0) return answer(std::move(request));

  const Milliseconds patience{call.get<std::int64_t>("wait_ms", 0)};
  context_.store.read(
      stream->name, {},
      context_.answering<Page>(call.reply, [this, request, patience](const Page& page) {
        wait(request, page.held.last, patience);
      }));
}

void Reads::wait(const Read& read, Sequence last, Milliseconds patience) {
  if (context_.realm.find(read.scan.reader) == nullptr) return;
  if (last >= read.min_sequence) return answer(read);
  if (patience == Milliseconds{})
    return read.reply.refuse(behind(read.scan.stream, read.min_sequence));
  std::size_t& waiting = waiting_[read.scan.reader];
  if (waiting == kMostWaiting) {
    return read.reply.refuse({realm::error::kLimitExceeded,
                              fmt::format("a session may have {} reads waiting", kMostWaiting)});
  }
  ++waiting;
  const auto waiter =
      waiters_.emplace(std::pair(read.scan.stream, read.min_sequence), Waiter{read});
  waiter->second.deadline = std::make_unique<Timer>(context_.realm.timers(), [this, waiter] {
    const Read late = stop_waiting(waiter);
    late.reply.refuse(behind(late.scan.stream, late.min_sequence));
  });
  waiter->second.deadline->start(patience);
}

Reads::Read Reads::stop_waiting(Waiters::iterator waiter) {
  Read read = std::move(waiter->second.read);
  waiters_.erase(waiter);
  if (--waiting_[read.scan.reader] == 0) waiting_.erase(read.scan.reader);
  return read;
}

void Reads::answer(Read read) {
  if (!read.from) {
    const auto then = std::bind_front(send, read.reply, read.scan.stream);
    return scan(context_, std::move(read.scan), read.reply, then);
  }
  context_.store.locate(
      read.scan.stream, *read.from,
      context_.answering<Located>(read.reply, [this, read](const Located& located) mutable {
        if (!located.sequence) return read.reply.refuse(no_such_publication(*read.from));
        read.scan.span.first = *located.sequence;
        read.from.reset();
        answer(std::move(read));
      }));
}

void Reads::on_leave(Session& session) {
  if (waiting_.erase(session.id) == 0) return;
  std::erase_if(waiters_,
                [&](const auto& waiter) { return waiter.second.read.scan.reader == session.id; });
}

}  // namespace spillway::meta::streams
