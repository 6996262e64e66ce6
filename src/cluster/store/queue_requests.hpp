// Implements the Store's queue requests, with log entries and stream reads. Owned by the realm's
// thread.
#pragma once

#include "cluster/store/index/match_counter.hpp"
#include "cluster/store/store_core.hpp"

namespace spillway::cluster::jetstore {

class QueueRequests {
 public:
  explicit QueueRequests(StoreCore& core) : core_(core) {}

  void open(const QueueName& name, const QueueSettings& settings,
            const Callback<std::optional<QueueSettings>>& callback);
  void find(const QueueName& name, Callback<std::optional<QueueSettings>> callback);
  // Answers from this node's state, without a round trip through the log.
  void list(const std::string& stream, const Callback<std::vector<std::string>>& callback);
  void remove(const QueueName& name, const Callback<bool>& callback);
  void fetch(const QueueName& name, BatchLimit limit, Time now,
             const Callback<FetchResult>& callback);
  void settle(const QueueName& name, std::vector<Settlement> settlements, Done done);
  void stats(const QueueName& name, Callback<std::optional<QueueStats>> callback);
  void dead(const QueueName& name, Sequence after, BatchLimit limit,
            Callback<std::optional<std::vector<Lease>>> callback);
  void settle_dead(const QueueName& name, Sequence sequence, bool requeue, Callback<bool> callback);

  // Reports the queues that were opened here, and have since been deleted or have more to fetch.
  void notify_observer();
  // Call it about once a second. It keeps the cursors of queues with a filter moving while only
  // other topics grow, or nobody fetches.
  void poll(bool leads);
  // Recreates the queues that were opened here, in case they were lost with the end of the log.
  void on_log_rewound();

 private:
  struct Opened {
    std::uint64_t id = 0;
    std::optional<Time> next;  // as last reported to the store's user
    QueueSettings settings;
    ProposalId reopening = 0;
    Sequence after = 0;         // where this node asked it to start
    std::uint64_t rewinds = 0;  // the stream's count at that time
  };

  void take_back_lost(const QueueName& name, std::uint64_t id, FetchResult& fetched);
  std::uint64_t id_of(const QueueName& name) const;
  // A queue with a filter leaves out the events after `last`, which may all have other topics.
  std::optional<Time> next_of(const QueueName& name, std::uint64_t id, Sequence last = kMaxId);
  void pass_expired_after(const QueueName& previous);
  void select(entry::Fetch request, const QueueState& queue, const Callback<ApplyResult>& callback);
  // Returns the callback for the proposal of that request.
  Callback<ApplyResult> on_leased(const entry::Fetch& request, std::size_t bytes,
                                  const Callback<FetchResult>& reply);
  MatchCounter& counter_for(const QueueName& name, const TopicFilter& filter);
  void load(const QueueName& name, const std::vector<Grant>& grants, std::size_t bytes,
            const Callback<std::vector<Lease>>& callback);

  StoreCore& core_;
  std::map<QueueName, Opened> opened_;
  std::map<QueueName, std::shared_ptr<MatchCounter>> counters_;
  bool is_polled_ = false;  // since the last notify_observer()
  bool is_passing_expired_ = false;
};

}  // namespace spillway::cluster::jetstore
