#include "streams/context.hpp"

#include "base/log.hpp"
#include "streams/access.hpp"

namespace spillway::streams {
namespace {

constexpr std::chrono::seconds kMinClockJump{1};
constexpr std::chrono::seconds kLogEvery{10};
constexpr std::size_t kOverloadDivisor = 256;

}  // namespace

Context::Context(realm::Realm& served, Store& kept_in, WallClock wall_clock)
    : realm(served),
      store(kept_in),
      visibility(served),
      wall_clock_(std::move(wall_clock)),
      publish_timer_(served.timers(), [this] { publish_failures(); }) {
  realm.procedures().add_topic(kOnError, Scope::realm);
}

Time Context::now() {
  const Time wall = wall_clock_();
  const auto offset = wall.time_since_epoch() -
                      std::chrono::floor<Time::duration>(realm.timers().now().time_since_epoch());
  const auto jump = offset - clock_offset_.value_or(offset);
  clock_offset_ = offset;
  if (std::chrono::abs(jump) >= kMinClockJump && store.in_use()) {
    ++clock_jumps_;
    spdlog::warn("realm {}: the wall clock jumped by {} ms", realm.settings().name,
                 std::chrono::round<Milliseconds>(jump).count());
    store.shift_delays(jump, [this](const auto& result) {
      if (!result) report(result.error());
    });
  }
  return wall;
}

void Context::start_polling(Timer& timer, Time::duration delay, Duration poll) const {
  if (delay <= std::chrono::floor<Time::duration>(poll)) return timer.start(delay);
  const Instant time = realm.timers().now();
  timer.start_at(time - time.time_since_epoch() % poll + poll);
}

void Context::add_stream(const StreamSettings& stream) {
  const auto [entry, is_new] = streams_.try_emplace(stream.name, stream);
  if (is_new) index_.insert(stream.match, stream.topic, &entry->second);
  tails_.try_emplace(stream.name, *this, stream.name);
  if (!is_new && entry->second.retention == stream.retention) return;
  entry->second.retention = stream.retention;
  retention_set_at_[stream.name] = timestamp();
}

Time Context::safe_from_retention(const std::string& stream) const {
  const store::Retention& keep = streams_.at(stream).retention;
  if (keep.max_events || keep.max_bytes) return Time::max();
  // Earlier settings may have been stricter.
  const Time set_at = retention_set_at_.at(stream);
  return keep.max_age ? std::max<Time>(set_at, timestamp() - *keep.max_age) : set_at;
}

const StreamSettings* Context::stream_of(std::string_view topic) const {
  const StreamSettings* found = nullptr;
  index_.for_each_match(topic, [&](const StreamSettings* stream) { found = stream; });
  return found;
}

void Context::append(std::string stream, Event event, store::AppendConditions conditions,
                     store::Callback<store::AppendResult> callback) {
  auto observed = tail_of(stream).observe(event, std::move(callback));
  store.append(std::move(stream), std::move(event), std::move(conditions), std::move(observed));
}

void Context::add_procedure(realm::Procedure procedure) {
  procedure.handler = [this, handler = std::move(procedure.handler)](const ProcedureCall& call) {
    call.must_wait = !limiter.may_call(call.caller.id);
    if (!call.must_wait) handler(call);
    if (call.must_wait) return;
    // The limit is higher than for publishers, so that their load alone does not throttle a reader.
    throttle(call.caller, 2 * kMaxUnsyncedBytes);
  };
  realm.procedures().add(std::move(procedure));
}

void Context::add_reading_procedure(realm::Procedure procedure) {
  procedure.handler = [this, handler = std::move(procedure.handler)](const ProcedureCall& call) {
    call.must_wait = !limiter.may_read(call.caller.id);
    if (!call.must_wait) handler(call);
  };
  add_procedure(std::move(procedure));
}

const StreamSettings* Context::stream_in(const ProcedureCall& call) const {
  const auto name = call.get<std::string>("stream");
  const auto found = streams_.find(name);
  if (found != streams_.end()) return &found->second;
  call.reply.refuse({kNoSuchStream, "this realm has no stream " + quote(name)});
  return nullptr;
}

std::optional<Selection> Context::readable_events(const ProcedureCall& call) const {
  const StreamSettings* stream = stream_in(call);
  if (stream == nullptr) return std::nullopt;
  auto events = selection_in(call, *stream);
  if (!events || !enforce(call, Access::of_caller(call).to_read(*events))) return std::nullopt;
  return events;
}

bool Context::check_subscribed(const Session& caller, const Reply& reply,
                               std::string_view topic) const {
  if (realm.broker().is_subscribed(caller, topic)) return true;
  reply.refuse({realm::error::kNotSubscribed, fmt::format("subscribe to {} first", topic)});
  return false;
}

void Context::run_in_slices(SessionId reader, Slice slice) {
  Session* session = realm.find(reader);
  if (session != nullptr && slice(*session)) run_later(reader, std::move(slice));
}

void Context::run_later(SessionId reader, Slice slice) {
  limiter.begin_read(reader);
  slices_.add([this, reader, slice = std::move(slice)](WorkUnits& budget) {
    budget = 0;
    Session* session = realm.find(reader);
    if (session != nullptr && slice(*session)) return true;
    limiter.end_read(reader);
    return false;
  });
}

void Context::throttle(Session& session, std::size_t max_backlog) {
  const std::size_t backlog = store.backlog();
  if (backlog <= max_backlog / kOverloadDivisor) return;
  if (backlog > max_backlog || store.is_overloaded()) limiter.pause_until_done(session);
}

void Context::report_damage(const std::string& stream, const Failure& damage) {
  spdlog::error("realm {}: {}", realm.settings().name, damage.message);
  const Value notice{{"stream", stream}, {"error", damage.message}, {"count", 1}};
  realm.broker().publish_meta(kOnError, Value::array({notice}));
}

void Context::report_corrupt(const std::string& stream, Sequence first, std::uint64_t count) {
  corrupt_events_[stream] += count;
  const std::string events =
      count == 1 ? fmt::format("the event with sequence {} failed its", first)
                 : fmt::format("{} events from sequence {} on failed their", count, first);
  const Failure failure{fmt::format("stream {} is corrupt: {} checksum", quote(stream), events)};
  corrupt_log_.warn(fmt::format("realm {}: {}", realm.settings().name, failure.message));
  announce(failure, {{"stream", stream}, {"sequence", first}, {"dropped", count}});
}

std::uint64_t Context::corrupt_events(const std::string& stream) const {
  const auto found = corrupt_events_.find(stream);
  return found != corrupt_events_.end() ? found->second : 0;
}

WampError Context::report(const Failure& failure, Value about) {
  announce(failure, std::move(about));
  if (const Instant time = realm.timers().now(); time >= quiet_until_) {
    quiet_until_ = time + kLogEvery;
    spdlog::error("realm {}: {}", realm.settings().name, failure.message);
  }
  return {kStorageFailed, failure.message};
}

void Context::announce(const Failure& failure, Value about) {
  Value& notice = failures_[about.value("stream", "")];
  if (notice.is_null()) {
    notice = std::move(about);
    notice.emplace("stream", nullptr);
    notice["error"] = failure.message;
  }
  notice["count"] = notice.value("count", std::uint64_t{0}) + 1;
  if (!publish_timer_.running()) publish_timer_.start({});
}

void Context::publish_failures() {
  for (auto& [stream, notice] : std::exchange(failures_, {})) {
    // An error may name a path, which need not be UTF-8.
    const auto text = notice.dump(-1, ' ', false, Value::error_handler_t::replace);
    realm.broker().publish_meta(kOnError, Value::array({Value::parse(text)}));
  }
}

}  // namespace spillway::streams
