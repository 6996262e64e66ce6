#include "streams/inventory.hpp"

namespace spillway::streams {
namespace {

using store::QueueStats;

// A scrape must not hang if the store does.
constexpr std::chrono::seconds kStoreTimeout{2};
constexpr std::uint64_t kDefaultQueues = 100;

}  // namespace

StreamInventory::StreamInventory(Context& context)
    : context_(context),
      timeout_(context.realm.timers(), [this] { end_wait("the store has not answered in time"); }) {
  context.add_reading_procedure({"spillway.stream.list",
                                 Scope::realm,
                                 {optional("limit", Type::count)},
                                 std::bind_front(&StreamInventory::list, this)});
}

template <class T, class Then>
store::Callback<T> StreamInventory::counted(Then then) {
  ++pending_;
  return [this, then](Expected<T> result) {
    if (result) {
      then(*result);
    } else {
      incoming_fault_ = result.error().message;
    }
    if (--pending_ > 0) return;
    stats_ = std::exchange(incoming_, {});
    end_wait(std::exchange(incoming_fault_, {}));
  };
}

void StreamInventory::refresh(std::function<void()> done) {
  if (configured_.empty()) return done();
  waiting_.push_back(std::move(done));
  if (!timeout_.running()) timeout_.start(kStoreTimeout);
  if (pending_ > 0) return;
  for (const auto& [name, settings] : configured_) query_stream(name);
}

void StreamInventory::query_stream(const std::string& stream) {
  store_.read(stream, {}, counted<store::Page>([this, stream](const auto& page) {
                incoming_[stream].retained = page.retained;
              }));
  store_.list_queues(
      stream,
      counted<std::vector<std::string>>([this, stream](const std::vector<std::string>& names) {
        for (const std::string& name : names) {
          store_.stats({stream, name},
                       counted<std::optional<QueueStats>>([this, stream, name](const auto& stats) {
                         if (stats) incoming_[stream].queues[name] = *stats;
                       }));
        }
      }));
}

void StreamInventory::end_wait(std::optional<std::string> fault) {
  fault_ = std::move(fault);
  timeout_.cancel();
  for (const auto& done : std::exchange(waiting_, {})) done();
}

void StreamInventory::add_metrics(meta::Metrics& metrics) const {
  if (configured_.empty() && !store_.in_use()) return;
  metrics.gauge("spillway_store_up", "Whether the store takes writes, and answered this scrape.")
      .add(!fault_ && !store_.write_failed());
  metrics.gauge("spillway_store_unsynced_bytes", "Bytes that wait to become durable.")
      .add(store_.backlog());
  if (fault_) return;

  const auto retained = metrics.gauge("spillway_stream_events", "Events that a stream holds.");
  const auto stored =
      metrics.counter("spillway_stream_appends_total", "Events ever stored: the last sequence.");
  const auto queues = metrics.gauge("spillway_queues", "Queues of a stream.");
  const auto queued =
      metrics.gauge("spillway_queue_events", "Unfinished events in all queues of a stream.");
  for (const auto& [stream, totals] : stats_) {
    retained.add(totals.retained.last + 1 - totals.retained.first, {{"stream", stream}});
    stored.add(totals.retained.last, {{"stream", stream}});
    queues.add(totals.queues.size(), {{"stream", stream}});
    // Clients choose queue names, so the names must not become labels.
    QueueStats sum;
    for (const auto& [name, stats] : totals.queues) {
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
  context_.limiter.begin_read(call.caller.id);
  refresh([this, limit, id = call.caller.id, reply = call.reply] {
    if (fault_) {
      reply.refuse({kStorageFailed, *fault_});
      return context_.limiter.end_read(id);
    }
    // Many calls may share a refresh, so each gets a callback of its own, and they span loop turns.
    store_.after_pending([this, limit, id, reply] {
      reply.result(describe(limit));
      context_.limiter.end_read(id);
    });
  });
}

Value StreamInventory::describe(std::uint64_t max_queues) const {
  Value all = Value::array();
  for (const auto& [stream, totals] : stats_) {
    Value queues = Value::array();
    for (const auto& [name, stats] : totals.queues) {
      if (queues.size() == max_queues) break;
      queues.push_back({{"queue", name},
                        {"pending", stats.pending},
                        {"in_flight", stats.leased},
                        {"dead", stats.dead}});
    }
    const StreamSettings& settings = configured_.at(stream);
    all.push_back({{"stream", stream},
                   {"topic", settings.topic},
                   {"match", wamp::name_of(settings.match)},
                   {"first_sequence", totals.retained.first},
                   {"current_sequence", totals.retained.last},
                   {"total_queues", totals.queues.size()},
                   {"queues", std::move(queues)}});
  }
  return all;
}

}  // namespace spillway::streams
