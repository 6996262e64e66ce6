#include "cluster/node.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace spillway::cluster {

Node::Node(Environment environment, ListenSetup listen)
    : environment_(std::move(environment)), listen_(std::move(listen)) {
  realm::Realm& realm = environment_.realm;
  realm.set_cluster_hooks(*this);
  realm.add_observer(*this);
  realm.add_filter(local_ownership_);
  realm.add_filter(throttle_);
  realm.add_filter(registration_arbiter_);
}

void Node::reconfigure(const listen::Settings& settings, std::shared_ptr<Scheduler> scheduler) {
  listen_.settings = settings;
  listen_.scheduler = std::move(scheduler);
  listen_leader_.reconfigure();
  session_publisher_.sync_identities();
  testaments_.recheck_permissions();
}

std::string_view Node::node_of(const realm::Session& session) const {
  if (!session.remote) return environment_.settings.node;
  const Member* member = membership_.state().find(Member{SessionProxy::of(session).member()});
  return member == nullptr ? std::string_view() : member->node;
}

std::function<bool()> Node::lease_check_for(SessionId session, std::string_view topic) const {
  if (local_ownership_.stamps_of(session, topic).empty()) return nullptr;
  return
      [this, lease = membership_.lease_period()] { return membership_.still_holds_lease(lease); };
}

Value Node::status() const {
  std::map<MemberId, std::size_t> sessions;
  for (const realm::Session* session : environment_.realm.sessions()) {
    ++sessions[session->remote ? SessionProxy::of(*session).member() : membership_.self()];
  }
  const Log& log = membership_.log();
  const auto describe = [&](const std::string& node, std::string_view state, MemberId member,
                            Position applied, std::uint64_t queued_bytes) -> Value {
    return {{"node", node},
            {"state", state},
            {"sessions", sessions[member]},
            {"applied", applied},
            {"queued_bytes", queued_bytes}};
  };
  const bool leased = membership_.holds_lease();
  Value nodes =
      Value::array({describe(environment_.settings.node,
                             name_of(leased ? PeerLink::Health::up : PeerLink::Health::unreachable),
                             membership_.self(), log.applied(), 0)});
  for (const auto& [member, link] : links_.all()) {
    nodes.push_back(describe(link->node(), name_of(link->health()), member, link->peer_applied(),
                             link->queued_bytes()));
  }
  std::sort(nodes.begin(), nodes.end(),
            [](const Value& one, const Value& other) { return one["node"] < other["node"]; });

  const ClusterState& state = membership_.state();
  const Leader* leader = leased ? state.find(Leader{}) : nullptr;
  return {{"node", environment_.settings.node},
          {"nodes", std::move(nodes)},
          {"gone", departed_.describe()},
          {"leader", leader == nullptr ? Value() : Value(state.find(Member{leader->member})->node)},
          {"applied", log.applied()},
          {"lag", log.lag()},
          {"checksum", fmt::format("{:016x}", state.checksum())},
          {"rebuilds", log.rebuilds()}};
}

void Node::leave() {
  membership_.resign();
  Bus& bus = environment_.bus;
  if (!membership_.is_member() || bus.error()) return;
  const auto is_delivered = [this] {
    return std::ranges::all_of(links_.all(), [](const auto& entry) {
      entry.second->flush();
      return entry.second->queued_bytes() == 0;
    });
  };
  const Duration timeout = environment_.settings.lease / 2;
  const bool all_delivered = bus.flush(is_delivered, timeout);
  membership_.leave(all_delivered);
  if (!bus.flush([this] { return !membership_.is_member(); }, timeout)) {
    spdlog::warn("realm {}: could not tell the cluster that this node is leaving",
                 environment_.realm_name());
  }
}

}  // namespace spillway::cluster
