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
  struct StreamStats {
    store::SequenceRange retained;
    std::map<std::string, store::QueueStats> queues;
  };
  using StatsByStream = std::map<std::string, StreamStats>;

  // A callback that passes a successful result to `then`, and ends the refresh if it is the last
  // one pending.
  template <class T, class Then>
  store::Callback<T> counted(Then then);
  void query_stream(const std::string& stream);
  void end_wait(std::optional<std::string> fault);
  void list(const realm::ProcedureCall& call);
  Value describe(std::uint64_t max_queues) const;

  Context& context_;
  store::Store& store_ = context_.store;
  const std::map<std::string, StreamSettings>& configured_ = context_.streams();
  StatsByStream stats_;
  std::optional<std::string> fault_;  // why `stats_` is out of date

  StatsByStream incoming_;
  std::optional<std::string> incoming_fault_;
  std::size_t pending_ = 0;
  std::vector<std::function<void()>> waiting_;
  Timer timeout_;
};

}  // namespace spillway::streams
