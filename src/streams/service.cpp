#include "streams/service.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "streams/readers/history.hpp"

namespace spillway::streams {
namespace {

constexpr std::chrono::seconds kMinSweepInterval{1};
constexpr std::chrono::minutes kSweepClockPoll{1};

}  // namespace

Service::Service(realm::Realm& realm, Store& store, const Settings& settings, WallClock wall_clock)
    : context_(realm, store, std::move(wall_clock)),
      next_sweep_(realm.timers(), [this] { sweep_when_due(); }) {
  store.limit_schedules(realm.limits().max_schedules);
  add_event_history(context_);
  store.watch([this](const std::string& stream, Sequence last) {
    if (!streams().contains(stream)) return;
    context_.tail_of(stream).on_growth(last);
    reads_.on_growth(stream, last);
  });
  store.set_observer({std::bind_front(&QueueApi::on_more, &queues_),
                      std::bind_front(&QueueApi::on_deletion, &queues_),
                      std::bind_front(&ScheduleApi::expect, &schedules_),
                      [this](const std::string& stream, const Failure& damage) {
                        context_.report_damage(stream, damage);
                      },
                      std::bind_front(&Service::on_rewind, this),
                      std::bind_front(&Service::expect_sweep, this)});
  realm.add_observer(*this);
  reconfigure(settings);
  if (store.in_use()) sweep();
}

void Service::reconfigure(const Settings& settings) {
  context_.queue_limits = settings.queue_limits;
  const auto needs_restart = [this](const std::string& stream, std::string_view change) {
    spdlog::warn("realm {}: stream {} {}, which takes a restart", context_.realm.settings().name,
                 quote(stream), change);
  };
  const auto& running = context_.streams();
  for (const auto& [name, stream] : running) {
    if (std::ranges::count(settings.streams, name, &StreamSettings::name) == 0) {
      needs_restart(name, "is removed");
    }
  }
  for (const StreamSettings& stream : settings.streams) {
    if (const auto same = running.find(stream.name); same != running.end()) {
      if (same->second.topic != stream.topic || same->second.match != stream.match) {
        needs_restart(stream.name, "has other topics");
      }
    } else if (std::ranges::any_of(running, [&](const auto& other) {
                 return overlaps(other.second, stream.match, stream.topic);
               })) {
      needs_restart(stream.name, "takes over topics from another");
      continue;
    }
    context_.add_stream(stream);
    configure(stream.name);
  }
  if (!running.empty()) context_.realm.broker().set_recorder(&appends_);
}

void Service::configure(const std::string& stream) {
  const StreamSettings& running = context_.streams().at(stream);
  store::StreamDefinition definition{running.topic, running.match, running.retention};
  context_.store.configure(stream, std::move(definition), [this, stream](const auto& result) {
    if (result) return;
    context_.report(result.error(), {{"stream", stream}});
    unconfigured_.insert(stream);
    expect_sweep();
  });
}

void Service::on_rewind(const std::string& stream, Sequence kept) {
  context_.report_damage(
      stream, {fmt::format("stream {} has gone back, and has lost the events after sequence {}",
                           quote(stream), kept)});
  if (!streams().contains(stream)) return;
  context_.tail_of(stream).on_rewind(kept);
  reads_.on_rewind(stream, kept);
  follows_.on_rewind(stream, kept);
  queues_.on_rewind(stream, kept);
}

void Service::expect_sweep() {
  next_sweep_.start_at(std::max(no_sweep_before_, context_.realm.timers().now()));
}

void Service::sweep_when_due() {
  const auto due = unconfigured_.empty() ? context_.store.next_sweep() : Time{};
  if (sweeping_ || !due) return next_sweep_.cancel();
  if (const Time now = context_.timestamp(); *due > now)
    return context_.start_polling(next_sweep_, *due - now, kSweepClockPoll);
  if (context_.realm.timers().now() < no_sweep_before_) return expect_sweep();
  sweep();
}

void Service::sweep() {
  if (context_.stopping) return;
  sweeping_ = true;
  for (const std::string& stream : std::exchange(unconfigured_, {})) configure(stream);
  context_.store.sweep(context_.now(), [this](const Expected<bool>& more) {
    if (!more) context_.report(more.error());
    if (more && *more) return sweep();
    sweeping_ = false;
    no_sweep_before_ = context_.realm.timers().now() + kMinSweepInterval;
    sweep_when_due();
  });
}

// This is the only time that the realm blocks on the store, so that sessions get their replies
// before GOODBYE.
void Service::on_shutdown() {
  context_.stopping = true;
  context_.limiter.stop();
  // An idle realm may not have noticed a jump of the wall clock yet.
  context_.now();
  context_.store.flush();
}

}  // namespace spillway::streams
