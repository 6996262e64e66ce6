#include "meta/stream_inventory.hpp"

#include "meta/streams/vocabulary.hpp"

namespace spillway::meta {
namespace {

using store::streams::QueueStats;

// A scrape must not hang on a store that does.
constexpr std::chrono::seconds kStorePatience{2};
constexpr std::uint64_t kDefaultQueues = 100;

}  // namespace

StreamInventory::StreamInventory(realm::Realm& realm, store::streams::Store& store,
                                 const Streams& configured)
    : store_(store),
      configured_(configured),
      patience_(realm.timers(), [this] { end_wait("the store has not answered in time"); }) {
  realm.procedures().add({"spillway.stream.list",
                          realm::Scope::realm,
                          {realm::optional("limit", realm::Parameter::Type::count)},
                          std::bind_front(&StreamInventory::list, this)});
}

template <class T, class Then>
store::streams::Answer<T> StreamInventory::counted(Then then) {
  ++unanswered_;
  return [this, then](Expected<T> answer) {
    if (answer) {
      then(*answer);
    } else {
      incoming_fault_ = answer.error().message;
    }
    if (--unanswered_ > 0) return;
    holdings_ = std::exchange(incoming_, {});
    end_wait(std::exchange(incoming_fault_, {}));
  };
}

void StreamInventory::refresh(std::function<void()> done) {
  if (configured_.empty()) return done();
  waiting_.push_back(std::move(done));
  if (!patience_.running()) patience_.start(kStorePatience);
  if (unanswered_ > 0) return;
  for (const auto& [name, settings] : configured_) ask_about(name);
}

void StreamInventory::ask_about(const std::string& stream) {
  store_.read(stream, {}, counted<store::streams::Page>([this, stream](const auto& page) {
                incoming_[stream].held = page.held;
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
  patience_.cancel();
  for (const auto& done : std::exchange(waiting_, {})) done();
}

void StreamInventory::add_metrics(Metrics& metrics) const {
  if (configured_.empty()) return;
  metrics.gauge("spillway_store_up", "Whether the store of streams answered this scrape.")
      .add(!fault_);
  metrics.gauge("spillway_store_unsynced_bytes", "Bytes that wait to become durable.")
      .add(store_.backlog());
  if (fault_) return;

  const auto held = metrics.gauge("spillway_stream_events", "Events that a stream holds.");
  const auto stored =
      metrics.counter("spillway_stream_appends_total", "Events ever stored: the last sequence.");
  const auto queues = metrics.gauge("spillway_queues", "Queues of a stream.");
  const auto queued =
      metrics.gauge("spillway_queue_events", "Unfinished events in all queues of a stream.");
  for (const auto& [stream, holding] : holdings_) {
    held.add(holding.held.last + 1 - holding.held.first, {{"stream", stream}});
    stored.add(holding.held.last, {{"stream", stream}});
    queues.add(holding.queues.size(), {{"stream", stream}});
    // Clients name queues, so those names are no label.
    QueueStats sum;
    for (const auto& [name, stats] : holding.queues) {
      sum = {sum.pending + stats.pending, sum.leased + stats.leased, sum.dead + stats.dead};
    }
    queued.add(sum.pending, {{"stream", stream}, {"state", "pending"}})
        .add(sum.leased, {{"stream", stream}, {"state", "in_flight"}})
        .add(sum.dead, {{"stream", stream}, {"state", "dead"}});
  }
}

void StreamInventory::list(const realm::ProcedureCall& call) {
  const auto limit = std::min(call.get("limit", kDefaultQueues), store::streams::kMaxQueues);
  refresh([this, limit, reply = call.reply] {
    if (fault_) return reply.refuse({streams::kStorageFailed, *fault_});
    reply.result(describe(limit));
  });
}

Value StreamInventory::describe(std::uint64_t most_queues) const {
  Value all = Value::array();
  for (const auto& [stream, holding] : holdings_) {
    Value queues = Value::array();
    for (const auto& [name, stats] : holding.queues) {
      if (queues.size() == most_queues) break;
      queues.push_back({{"queue", name},
                        {"pending", stats.pending},
                        {"in_flight", stats.leased},
                        {"dead", stats.dead}});
    }
    const streams::StreamSettings& settings = configured_.at(stream);
    all.push_back({{"stream", stream},
                   {"topic", settings.topic},
                   {"match", wamp::name_of(settings.match)},
                   {"first_sequence", holding.held.first},
                   {"current_sequence", holding.held.last},
                   {"total_queues", holding.queues.size()},
                   {"queues", std::move(queues)}});
  }
  return all;
}

}  // namespace spillway::meta
