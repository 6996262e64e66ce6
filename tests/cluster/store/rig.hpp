// Stores on real nats-servers, with a membership that the test controls.
#pragma once

#include <list>
#include <set>

#include "cluster/log/jetstream_log.hpp"
#include "cluster/store/aliases.hpp"
#include "cluster/store/cluster_store.hpp"
#include "cluster/store/tapped_bus.hpp"
#include "store/contract.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::jetstore {

using store::kNoon;
using store::numbered;
using store::Store;

// For the cases that do not disturb a server. Each case has a realm of its own.
inline test::NatsServers& shared_servers() {
  static test::NatsServers servers(3);
  return servers;
}

// The same, for those that need no replicas.
inline test::NatsServers& shared_server() {
  static test::NatsServers server;
  return server;
}

class FakeMembership final : public MembershipView {
 public:
  FakeMembership(const std::set<MemberId>& gone, MemberId id) : member(id), gone_(gone) {}

  MemberId self() const override { return member; }
  std::uint64_t term() const override { return leader_term; }
  bool is_gone(MemberId other) const override { return gone_.contains(other); }
  std::vector<MemberId> members() const override { return others; }
  void watch(std::function<void()> watcher) override { watchers.push_back(std::move(watcher)); }

  MemberId member;
  std::vector<MemberId>
      others;  // the store upgrades its format once these have announced themselves
  std::uint64_t leader_term = 0;
  std::vector<std::function<void()>> watchers;

 private:
  const std::set<MemberId>& gone_;
};

struct StoreNode {
  // Makes one request, and waits for its result.
  template <class T, class... Parameters, class... Arguments>
  Expected<T> attempt(void (Store::*method)(Parameters...), const Arguments&... arguments) {
    std::optional<Expected<T>> result;
    ((*store).*method)(arguments..., [&](Expected<T> value) { result.emplace(std::move(value)); });
    loop.run_until([&] { return result.has_value(); });
    return std::move(result.value());
  }
  template <class T, class... Parameters, class... Arguments>
  T ask(void (Store::*method)(Parameters...), const Arguments&... arguments) {
    Expected<T> result = attempt<T>(method, arguments...);
    const std::string failure = result ? "" : result.error().message;
    REQUIRE(failure == "");
    return std::move(*result);
  }
  static Query all_from(Sequence first) { return {{first, kMaxId}, {100'000}}; }
  Page read(const std::string& stream = "s", Sequence first = 1) {
    return ask<Page>(&Store::read, stream, all_from(first));
  }
  // Appends an event for each topic, and waits until all are stored.
  void append_all(const std::vector<std::string>& topics) {
    std::size_t stored = 0;
    for (std::size_t i = 0; i < topics.size(); ++i) {
      Event event = numbered(i + 1);
      event.topic = topics[i];
      store->append("s", event, {}, [&](const Expected<AppendResult>& result) {
        CHECK(bool(result));
        ++stored;
      });
    }
    loop.run_until([&] { return stored == topics.size(); });
  }

  test::RealTimeLoop& loop;
  FakeMembership membership;
  std::unique_ptr<Bus> bus;
  std::unique_ptr<TappedBus> tap;  // for all but the log
  std::unique_ptr<ClusterStore> store;
  const Log* log = nullptr;
};

struct StoreCluster {
  explicit StoreCluster(test::NatsServers& on = shared_servers()) : servers(on) {
    static int realms = 0;
    realm = "realm" + std::to_string(++realms);
    settings.lease = std::chrono::milliseconds{200};
  }

  // Each new node connects to the next server.
  StoreNode& start() {
    const MemberId member{nodes.size() + 1};
    nodes.push_back({loop, {gone, member}, loop.connect(servers.settings(nodes.size()))});
    StoreNode& node = nodes.back();
    node.membership.others = members;
    node.tap = std::make_unique<TappedBus>(*node.bus);
    const auto open = [&](std::string_view name, StateMachine& machine) {
      auto log = open_log(*node.bus, loop.timers, settings, realm, name, machine);
      node.log = log.get();
      return log;
    };
    node.store = open_cluster_store(
        {*node.tap, loop.timers, settings, realm, open, node.membership, index_shape});
    return node;
  }
  // Starts a node with the stream "s", and waits until it is ready.
  StoreNode& join(const StreamDefinition& definition = {"t"}) {
    StoreNode& node = start();
    node.store->configure("s", definition, [](const auto& /*ready() shows it*/) {});
    loop.run_until([&] { return node.store->ready(); });
    return node;
  }

  void expel(const StoreNode& node) {
    gone.insert(node.membership.member);
    notify_watchers();
  }
  // The former leader is not told.
  void elect(StoreNode& node) {
    node.membership.leader_term = ++terms;
    notify_watchers();
  }
  void notify_watchers() {
    for (const StoreNode& node : nodes) {
      for (const auto& watcher : node.membership.watchers) watcher();
    }
  }

  test::NatsServers& servers;
  Settings settings = servers.settings();
  std::string realm;
  test::RealTimeLoop loop;
  IndexShape index_shape;
  std::vector<MemberId> members;  // as new nodes see them
  std::set<MemberId> gone;
  std::uint64_t terms = 0;
  std::list<StoreNode> nodes;
};

}  // namespace spillway::cluster::jetstore
