// The sizes of a realm's streams and queues, as metrics and as spillway.stream.list. Owned by the
// realm's thread. The store must not call back once this is destroyed.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "meta/metrics.hpp"
#include "streams/context.hpp"

namespace spillway::streams {

class StreamInventory {
 public:
  explicit StreamInventory(Context& context);

  // Queries the store, unless a query is already running. Calls `done` on completion or timeout.
  void refresh(std::function<void()> done);
  void add_metrics(meta::Metrics& metrics) const;

 private:
  struct QueueEntry {
    std::optional<store::QueueStats> stats;  // these two are unset if it was deleted meanwhile
    std::optional<store::QueueSettings> settings;
  };
  struct StreamStats {
    store::SequenceRange retained;
    std::map<std::string, QueueEntry> queues;
    std::optional<std::string> fault;  // why the rest is missing
  };
  // Each stream has its own, so that one that does not answer hides no other's metrics.
  struct Query {
    std::size_t pending = 0;
    StreamStats incoming;
  };

  // A callback that passes a successful result to `then`, and ends the stream's query if it is the
  // last one pending.
  template <class T, class Then>
  store::Callback<T> counted(const std::string& stream, const Then& then);
  void query_stream(const std::string& stream);
  void query_queue(const store::QueueName& name);
  void end_wait();
  std::optional<std::string> fault() const;
  void list(const realm::ProcedureCall& call);
  Value describe(Session& reader, std::uint64_t max_queues) const;

  Context& context_;
  store::Store& store_ = context_.store;
  const std::map<std::string, StreamSettings>& configured_ = context_.streams();
  std::map<std::string, StreamStats> stats_;
  std::map<std::string, Query> queries_;  // only those that are running
  std::vector<std::function<void()>> waiting_;
  Timer timeout_;
};

}  // namespace spillway::streams
