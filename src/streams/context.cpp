#include "streams/context.hpp"

#include "base/log.hpp"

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

void Context::add_procedure(realm::Procedure procedure) {
  procedure.handler = [this, handler = std::move(procedure.handler)](const ProcedureCall& call) {
    call.must_wait = !limiter.may_call(call.caller.id);
    if (!call.must_wait) handler(call);
    if (call.must_wait) return;
    limiter.count_call(call.caller.id);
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

const StreamSettings* Context::readable_stream(const ProcedureCall& call) const {
  const auto name = call.get<std::string>("stream");
  const auto found = streams_.find(name);
  if (found == streams_.end()) {
    call.reply.refuse({kNoSuchStream, "this realm has no stream " + quote(name)});
    return nullptr;
  }
  const StreamSettings& stream = found->second;
  return call.permits(Action::subscribe, stream.topic, stream.match) ? &stream : nullptr;
}

bool Context::has_lost_access(const realm::IsLost& is_lost, std::string_view procedure,
                              const std::string& stream) const {
  const StreamSettings& settings = streams_.at(stream);
  return is_lost(Action::call, procedure, wamp::Match::exact) ||
         is_lost(Action::subscribe, settings.topic, settings.match);
}

bool Context::check_subscribed(const Session& caller, const Reply& reply,
                               std::string_view topic) const {
  if (realm.broker().is_subscribed(caller, topic)) return true;
  reply.refuse({realm::error::kNotSubscribed, fmt::format("subscribe to {} first", topic)});
  return false;
}

void Context::run_in_slices(SessionId reader, Slice slice) {
  Session* session = realm.find(reader);
  if (session == nullptr || !slice(*session)) return;
  limiter.begin_read(reader);
  store.after_pending([this, reader, rest = std::make_shared<Slice>(std::move(slice))] {
    run_in_slices(reader, std::move(*rest));
    limiter.end_read(reader);
  });
}

void Context::throttle(Session& session, std::size_t max_backlog) {
  const std::size_t backlog = store.backlog();
  if (backlog <= max_backlog / kOverloadDivisor || session.state != Session::State::joined) return;
  if (backlog <= max_backlog && !store.is_overloaded()) return;
  if (!throttled_.insert(session.id).second) return;
  session.pause();
  store.after_pending([this, id = session.id] {
    throttled_.erase(id);
    if (Session* paused = realm.find(id)) paused->resume();
  });
}

void Context::report_damage(const std::string& stream, const Failure& damage) {
  spdlog::error("realm {}: {}", realm.settings().name, damage.message);
  const Value notice{{"stream", stream}, {"error", damage.message}, {"count", 1}};
  realm.broker().publish_meta(kOnError, Value::array({notice}));
}

WampError Context::report(const Failure& failure, Value about) {
  Value& notice = failures_[about.value("stream", "")];
  if (notice.is_null()) {
    notice = std::move(about);
    notice.emplace("stream", nullptr);
    notice["error"] = failure.message;
  }
  notice["count"] = notice.value("count", std::uint64_t{0}) + 1;
  if (!publish_timer_.running()) publish_timer_.start({});

  if (const Instant time = realm.timers().now(); time >= quiet_until_) {
    quiet_until_ = time + kLogEvery;
    spdlog::error("realm {}: {}", realm.settings().name, failure.message);
  }
  return {kStorageFailed, failure.message};
}

void Context::publish_failures() {
  for (auto& [stream, notice] : std::exchange(failures_, {})) {
    // An error may name a path, which need not be UTF-8.
    const auto text = notice.dump(-1, ' ', false, Value::error_handler_t::replace);
    realm.broker().publish_meta(kOnError, Value::array({Value::parse(text)}));
  }
}

}  // namespace spillway::streams
