#include "streams/inventory.hpp"

#include <algorithm>
#include <utility>

#include "streams/access.hpp"

namespace spillway::streams {
namespace {

using store::QueueSettings;
using store::QueueStats;

// A scrape must not hang if the store does.
constexpr std::chrono::seconds kStoreTimeout{2};
constexpr std::uint64_t kDefaultQueues = 100;

}  // namespace

StreamInventory::StreamInventory(Context& context)
    : context_(context), timeout_(context.realm.timers(), [this] { end_wait(); }) {
  context.add_reading_procedure({"spillway.stream.list",
                                 Scope::realm,
                                 {optional("limit", Type::count)},
                                 std::bind_front(&StreamInventory::list, this)});
}

template <class T, class Then>
store::Callback<T> StreamInventory::counted(const std::string& stream, const Then& then) {
  const auto query = queries_.try_emplace(stream).first;
  ++query->second.pending;
  return [this, query, then](Expected<T> result) {
    StreamStats& incoming = query->second.incoming;
    if (result) {
      then(incoming, *result);
    } else {
      incoming.fault = result.error().message;
    }
    if (--query->second.pending > 0) return;
    std::erase_if(incoming.queues,
                  [](const auto& queue) { return !queue.second.stats || !queue.second.settings; });
    stats_[query->first] = std::move(incoming);
    queries_.erase(query);
    if (queries_.empty()) end_wait();
  };
}

void StreamInventory::refresh(std::function<void()> done) {
  if (configured_.empty()) return done();
  waiting_.push_back(std::move(done));
  if (timeout_.running()) return;
  timeout_.start(kStoreTimeout);
  for (const auto& [name, settings] : configured_) {
    if (!queries_.contains(name)) query_stream(name);
  }
}

void StreamInventory::query_stream(const std::string& stream) {
  using Names = std::vector<std::string>;
  store_.read(stream, {}, counted<store::Page>(stream, [](StreamStats& into, const auto& page) {
                into.retained = page.retained;
              }));
  store_.list_queues(stream, counted<Names>(stream, [this, stream](auto&, const Names& names) {
                       for (const std::string& name : names) query_queue({stream, name});
                     }));
}

void StreamInventory::query_queue(const store::QueueName& name) {
  const auto keep = [&](auto field) {
    return [queue = name.queue, field](StreamStats& into, const auto& value) {
      into.queues[queue].*field = value;
    };
  };
  store_.stats(name, counted<std::optional<QueueStats>>(name.stream, keep(&QueueEntry::stats)));
  store_.find_queue(
      name, counted<std::optional<QueueSettings>>(name.stream, keep(&QueueEntry::settings)));
}

void StreamInventory::end_wait() {
  timeout_.cancel();
  for (const auto& [stream, query] : queries_) {
    stats_[stream] = {.fault = "the store has not answered in time"};
  }
  for (const auto& done : std::exchange(waiting_, {})) done();
}

std::optional<std::string> StreamInventory::fault() const {
  for (const auto& [stream, totals] : stats_) {
    if (totals.fault) return totals.fault;
  }
  return std::nullopt;
}

void StreamInventory::add_metrics(meta::Metrics& metrics) const {
  if (configured_.empty() && !store_.in_use()) return;
  metrics.gauge("spillway_store_up", "Whether the store takes writes, and answered this scrape.")
      .add(!fault() && !store_.write_failed());
  metrics.gauge("spillway_store_unsynced_bytes", "Bytes that wait to become durable.")
      .add(store_.backlog());
  metrics.counter("spillway_schedules_corrupt_total", "Schedules dropped for a bad checksum.")
      .add(store_.corrupt_schedules());
  const auto corrupt = metrics.counter("spillway_stream_corrupt_events_total",
                                       "Times that a stored event has failed its checksum.");
  for (const auto& [stream, settings] : configured_) {
    corrupt.add(context_.corrupt_events(stream), {{"stream", stream}});
  }
  if (std::ranges::all_of(stats_, [](const auto& one) { return one.second.fault.has_value(); }))
    return;

  const auto retained = metrics.gauge("spillway_stream_events", "Events that a stream holds.");
  const auto stored =
      metrics.counter("spillway_stream_appends_total", "Events ever stored: the last sequence.");
  const auto queues = metrics.gauge("spillway_queues", "Queues of a stream.");
  const auto queued =
      metrics.gauge("spillway_queue_events", "Unfinished events in all queues of a stream.");
  for (const auto& [stream, totals] : stats_) {
    if (totals.fault) continue;
    retained.add(totals.retained.last + 1 - totals.retained.first, {{"stream", stream}});
    stored.add(totals.retained.last, {{"stream", stream}});
    queues.add(totals.queues.size(), {{"stream", stream}});
    // Clients choose queue names, so the names must not become labels.
    QueueStats sum;
    for (const auto& [name, queue] : totals.queues) {
      const QueueStats stats = queue.stats.value_or(QueueStats{});
      sum = {sum.pending + stats.pending, sum.leased + stats.leased, sum.dead + stats.dead};
    }
    queued.add(sum.pending, {{"stream", stream}, {"state", "pending"}})
        .add(sum.leased, {{"stream", stream}, {"state", "in_flight"}})
        .add(sum.dead, {{"stream", stream}, {"state", "dead"}});
  }
}

void StreamInventory::list(const realm::ProcedureCall& call) {
  const auto limit = std::min(call.get("limit", kDefaultQueues), store::kMaxQueues);
  if (configured_.empty()) return call.reply.result(Value::array());
  // A dynamic authorizer can be asked only now. Its approval lasts, and so shows the queues.
  for (const auto& [name, stream] : configured_) {
    call.must_wait =
        std::holds_alternative<realm::Defer>(Access::of_caller(call).to_read({stream}));
    if (call.must_wait) return;
  }
  context_.limiter.begin_read(call.caller.id);
  refresh([this, limit, id = call.caller.id, reply = call.reply] {
    // Many calls may share a refresh, so each gets a loop turn of its own.
    context_.run_later(id, [this, limit, reply](Session& reader) {
      const auto cause = fault();
      cause ? reply.refuse({kStorageFailed, *cause}) : reply.result(describe(reader, limit));
      return false;
    });
    context_.limiter.end_read(id);
  });
}

Value StreamInventory::describe(Session& reader, std::uint64_t max_queues) const {
  const Access access = Access::of_session(context_.realm, reader);
  Value all = Value::array();
  for (const auto& [stream, totals] : stats_) {
    const StreamSettings& settings = configured_.at(stream);
    Value queues = Value::array();
    std::uint64_t total_queues = 0;
    for (const auto& [name, queue] : totals.queues) {
      const Filter filter = queue.settings.value_or(QueueSettings{}).filter;
      // A role that only monitors has no `queues`, and sees them all.
      const bool has_queues_key = reader.rights && reader.rights->allow_queue(name).has_value();
      if (has_queues_key && !access.may_manage({settings, filter}, name)) continue;
      if (++total_queues > max_queues) continue;
      const QueueStats stats = queue.stats.value_or(QueueStats{});
      queues.push_back({{"queue", name},
                        {"pending", stats.pending},
                        {"in_flight", stats.leased},
                        {"dead", stats.dead}});
      add_filter_fields(filter, queues.back());
    }
    all.push_back({{"stream", stream},
                   {"topic", settings.topic},
                   {"match", wamp::name_of(settings.match)},
                   {"first_sequence", totals.retained.first},
                   {"current_sequence", totals.retained.last},
                   {"total_queues", total_queues},
                   {"queues", std::move(queues)}});
  }
  return all;
}

}  // namespace spillway::streams
