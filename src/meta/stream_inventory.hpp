// What a realm's streams and queues hold, as metrics and as spillway.stream.list. It belongs to the
// realm's thread. The store must not answer once this is gone.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "meta/metrics.hpp"
#include "meta/streams/settings.hpp"
#include "realm/realm.hpp"
#include "store/streams/store.hpp"

namespace spillway::meta {

class StreamInventory {
 public:
  using Streams = std::map<std::string, streams::StreamSettings>;

  // `configured` must outlive it, and may grow.
  StreamInventory(realm::Realm& realm, store::streams::Store& store, const Streams& configured);

  // Asks the store, unless it is being asked already. Calls `done` once it has answered, or has
  // taken too long.
  void refresh(std::function<void()> done);
  void add_metrics(Metrics& metrics) const;

 private:
  struct Holding {
    store::streams::Span held;
    std::map<std::string, store::streams::QueueStats> queues;
  };
  using Holdings = std::map<std::string, Holding>;

  // An answer that passes a success on to `then`, and ends the round if it is the last.
  template <class T, class Then>
  store::streams::Answer<T> counted(Then then);
  void ask_about(const std::string& stream);
  void end_wait(std::optional<std::string> fault);
  void list(const realm::ProcedureCall& call);
  Value describe(std::uint64_t most_queues) const;

  store::streams::Store& store_;
  const Streams& configured_;
  Holdings holdings_;
  std::optional<std::string> fault_;  // why those are out of date

  Holdings incoming_;
  std::optional<std::string> incoming_fault_;
  std::size_t unanswered_ = 0;
  std::vector<std::function<void()>> waiting_;
  Timer patience_;
};

}  // namespace spillway::meta
