// Stores on real nats-servers, with a membership that a test decides.
#pragma once

#include <list>
#include <set>

#include "cluster/log/jetstream_log.hpp"
#include "cluster/store/cluster_store.hpp"
#include "cluster/store/vocabulary.hpp"
#include "store/streams/contract.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::jetstore {

using store::streams::kNoon;
using store::streams::numbered;
using store::streams::Store;

// For the cases that harm no server. Each has a realm of its own.
inline test::NatsServers& shared_servers() {
  static test::NatsServers servers(3);
  return servers;
}

class DecidedStanding final : public Standing {
 public:
  DecidedStanding(const std::set<MemberId>& gone, MemberId id) : member(id), gone_(gone) {}

  MemberId self() const override { return member; }
  std::uint64_t term() const override { return leads_in; }
  bool is_gone(MemberId other) const override { return gone_.contains(other); }
  void watch(std::function<void()> watcher) override { watchers.push_back(std::move(watcher)); }

  MemberId member;
  std::uint64_t leads_in = 0;
  std::vector<std::function<void()>> watchers;

 private:
  const std::set<MemberId>& gone_;
};

struct StoreNode {
  // The answer to one request.
  template <class T, class... Parameters, class... Arguments>
  Expected<T> attempt(void (Store::*method)(Parameters...), Arguments... arguments) {
    std::optional<Expected<T>> result;
    ((*store).*method)(arguments...,
                       [&](Expected<T> answer) { result.emplace(std::move(answer)); });
    loop.run_until([&] { return result.has_value(); });
    return std::move(result.value());
  }
  template <class T, class... Parameters, class... Arguments>
  T ask(void (Store::*method)(Parameters...), Arguments... arguments) {
    Expected<T> result = attempt<T>(method, arguments...);
    const std::string failure = result ? "" : result.error().message;
    REQUIRE(failure == "");
    return std::move(*result);
  }
  static Query all_from(Sequence first) { return {{first, kMaxId}, {100'000}}; }
  Page read(const std::string& stream = "s", Sequence first = 1) {
    return ask<Page>(&Store::read, stream, all_from(first));
  }

  test::RealLoop& loop;
  DecidedStanding standing;
  std::unique_ptr<Bus> bus;
  std::unique_ptr<ClusterStore> store;
  const Log* log = nullptr;
};

struct StoreCluster {
  explicit StoreCluster(test::NatsServers& on = shared_servers()) : servers(on) {
    static int realms = 0;
    realm = "realm" + std::to_string(++realms);
    settings.lease = std::chrono::milliseconds{200};
  }

  // Each new one is connected to the next server.
  StoreNode& start() {
    const MemberId member{nodes.size() + 1};
    nodes.push_back({loop, {gone, member}, loop.connect(servers.settings(nodes.size()))});
    StoreNode& node = nodes.back();
    const auto open = [&](std::string_view name, Machine& machine) {
      auto log = open_log(*node.bus, loop.timers, settings, realm, name, machine);
      node.log = log.get();
      return log;
    };
    node.store = open_cluster_store({*node.bus, loop.timers, settings, realm, open, node.standing});
    return node;
  }
  // One that has the stream "s", and is ready.
  StoreNode& join(const Definition& definition = {"t"}) {
    StoreNode& node = start();
    node.store->configure("s", definition, [](const auto& /*ready() tells*/) {});
    loop.run_until([&] { return node.store->ready(); });
    return node;
  }

  void expel(const StoreNode& node) {
    gone.insert(node.standing.member);
    tell_all();
  }
  // The former leader does not hear of it.
  void elect(StoreNode& node) {
    node.standing.leads_in = ++terms;
    tell_all();
  }
  void tell_all() {
    for (const StoreNode& node : nodes) {
      for (const auto& watcher : node.standing.watchers) watcher();
    }
  }

  test::NatsServers& servers;
  Settings settings = servers.settings();
  std::string realm;
  test::RealLoop loop;
  std::set<MemberId> gone;
  std::uint64_t terms = 0;
  std::list<StoreNode> nodes;
};

}  // namespace spillway::cluster::jetstore
