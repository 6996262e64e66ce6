// The store's requests about queues, as entries of the log and reads of the streams. It belongs to
// the realm's thread.
#pragma once

#include "cluster/store/hub.hpp"

namespace spillway::cluster::jetstore {

class QueueDesk {
 public:
  explicit QueueDesk(Hub& hub) : hub_(hub) {}

  void open(const QueueName& name, QueueSettings settings,
            const Answer<std::optional<QueueSettings>>& answer);
  // As this node knows them.
  void list(const std::string& stream, const Answer<std::vector<std::string>>& answer);
  void remove(const QueueName& name, const Answer<bool>& answer);
  void fetch(const QueueName& name, Portion most, Time now, const Answer<Fetched>& answer);
  void settle(const QueueName& name, std::vector<Settlement> settlements, Done done);
  void stats(const QueueName& name, Answer<std::optional<QueueStats>> answer);
  void dead(const QueueName& name, Sequence after, Portion most,
            Answer<std::optional<std::vector<Lease>>> answer);
  void settle_dead(const QueueName& name, Sequence sequence, bool requeue, Answer<bool> answer);

  // Tells of the queues that were opened here, and have since been deleted or have more to give.
  void tell_news();

 private:
  struct Opened {
    std::uint64_t id = 0;
    std::optional<Time> next;  // as its user last heard
  };

  std::uint64_t id_of(const QueueName& name) const;
  std::optional<Time> next_of(const QueueName& name, std::uint64_t id);
  void lease(const entry::Fetch& request, std::size_t bytes, const Answer<Fetched>& reply);
  void load(const QueueName& name, const std::vector<Grant>& grants, std::size_t bytes,
            const Answer<std::vector<Lease>>& answer);

  Hub& hub_;
  std::map<QueueName, Opened> opened_;
};

}  // namespace spillway::cluster::jetstore
