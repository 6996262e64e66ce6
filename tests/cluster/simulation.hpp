// A cluster without sockets or NATS: real nodes on a manual clock, an in-memory bus and log that a
// test can disconnect, and clients that talk JSON.
#pragma once

#include <deque>
#include <list>

#include "cluster/node.hpp"
#include "meta/listen_api.hpp"
#include "meta/routing_api.hpp"
#include "meta/session_api.hpp"
#include "meta/slow_client_api.hpp"
#include "meta/testament_api.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {

class Simulation;

class SimulatedNode final : private cluster::Bus {
 public:
  SimulatedNode(Simulation& world, cluster::Settings own_settings, std::uint64_t memory);

  FakeClient& join();
  // Returns a client that has subscribed to the topics, and has no unread messages.
  FakeClient& join_with(std::initializer_list<std::string_view> topics);

  void cut_off(bool cut = true) { bus_is_cut = log_is_cut = cut; }
  // Restores the other node's snapshot, as if this node had fallen behind a compaction.
  void restore_from(const SimulatedNode& other);
  void restore(std::string_view snapshot);
  std::string snapshot() const;
  // As if another node had sent it.
  void receive_packet(std::string_view bytes);
  // Returns whether it did any work.
  bool step();

  cluster::Settings settings;
  policy::Limits limits;
  Timers timers;
  std::list<FakeClient> clients;
  realm::Realm realm;
  bool frozen = false;
  bool bus_is_cut = false;
  bool log_is_cut = false;
  // How many bytes of entries it can store, and how many it can apply, in 10 ms. Zero is no limit.
  std::size_t store_rate = 0, apply_rate = 0;
  bool urgent_is_cut = false;          // its urgent entries wait
  std::function<bool()> loses_packet;  // asked for each packet that this node sends
  std::function<void(std::string_view)> on_packet_sent;
  std::size_t bytes_sent = 0;

 private:
  class MemoryLog;

  std::optional<cluster::ClusterError> error() const override;
  std::uint64_t connections() const override { return 1; }
  std::size_t max_payload() const override { return 4096; }
  std::string new_inbox() override { throw std::logic_error("a node asks for no inbox"); }
  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override;
  std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) override;
  void request(const std::string& /*subject*/, std::string_view /*data*/,
               const cluster::Headers& /*headers*/, Duration /*timeout*/,
               Callback /*callback*/) override {
    throw std::logic_error("a node makes no request");
  }
  bool flush(const std::function<bool()>& done, Duration timeout) override;

  Simulation& world_;
  std::deque<std::function<void()>> tasks_;
  std::map<std::string, Handler> handlers_;
  MemoryLog* log_ = nullptr;
  policy::MemoryBudget budget_;
  policy::OutboxContext outboxes_{timers, budget_, nullptr};
  meta::TestamentApi testaments_{realm};
  meta::SessionApi sessions_{realm};
  meta::RoutingApi routing_{realm};
  meta::SlowClientApi slow_clients_{realm, {}};
  policy::BacklogTotals totals_;

 public:
  resume::Registry resumable_clients{
      {realm, outboxes_, totals_,
       [this](std::function<void()> task) { tasks_.push_back(std::move(task)); }},
      {}};
  cluster::Node node;
};

class Simulation {
 public:
  struct Logged {
    const SimulatedNode* writer;
    cluster::ProposalId proposal_id;
    std::string entry;
  };

  // The node has joined on return, unless something prevents that.
  SimulatedNode& add(const std::string& name, std::uint64_t memory = std::uint64_t{256} << 20);
  // Runs all work that is ready, without advancing the clock.
  void settle();
  void advance(Duration time);

  std::chrono::milliseconds lease = cluster::Settings{}.lease;  // of the nodes that are added next
  ManualClock clock;
  std::vector<Logged> log;
  std::list<SimulatedNode> nodes;
};

// Node a joins first, and so leads.
struct ThreeNodes : Simulation {
  SimulatedNode& a = add("a");
  SimulatedNode& b = add("b");
  SimulatedNode& c = add("c");

  void check_agreement();
};

// Long enough for a silent node to be expelled, and for a reconnected node to rejoin.
inline constexpr std::chrono::seconds kPastTheLease{4};

}  // namespace spillway::test
