// The Feature that joins a realm to the cluster, which then provides its listen and its streams.
#ifdef SPILLWAY_CLUSTER

#include "base/log.hpp"
#include "cluster/log/jetstream_log.hpp"
#include "cluster/nats/nats_bus.hpp"
#include "cluster/node.hpp"
#include "cluster/seen_signatures.hpp"
#include "cluster/store/cluster_store.hpp"
#include "meta/cluster_api.hpp"
#include "meta/listen_api.hpp"
#include "router/features/feature.hpp"

namespace spillway::router {
namespace {

class ClusterFeature final : public Feature {
 public:
  explicit ClusterFeature(const FeatureContext& context)
      : settings_(*context.cluster),
        realm_name_(context.config.name),
        loop_(context.loop),
        schedulers_(context),
        bus_(cluster::nats::connect(settings_,
                                    fmt::format("spillway {} {}", settings_.node, realm_name_),
                                    loop_.timers(), poster())),
        node_({context.realm, *bus_, settings_, log_opener(), context.worker.outbox_context(),
               poster(), [&worker = context.worker] { return worker.handoff_over_limit(); },
               microseconds_since_1970, context.resumable_clients},
              {context.config.listen, schedulers_.for_config(context.config),
               [](realm::ProcedureTable& table, listen::Coordinator& coordinator) {
                 meta::add_listen_api(table, coordinator);
               }}),
        store_(cluster::jetstore::open_cluster_store(
            {*bus_, loop_.timers(), settings_, realm_name_, log_opener(), node_.membership()})),
        streams_(make_streams(context, store_)),
        signatures_(*bus_, loop_.timers(), settings_, {}) {
    meta::add_listen_api(context.realm.procedures(), node_.listen_forwarder());
    meta::add_cluster_api(context.realm.procedures(), [this] { return node_.status(); });
  }

  void reconfigure(const config::RealmConfig& config) override {
    node_.reconfigure(config.listen, schedulers_.for_config(config));
    streams_->reconfigure(config);
  }

  std::optional<std::string> key_needing_restart(const config::RealmConfig& config) const override {
    return streams_->key_needing_restart(config);
  }

  bool is_handing_over() const override { return node_.is_handing_over(); }
  void finish(Duration /*shutdown_timeout*/) override { node_.leave(); }

  std::optional<NotReady> not_ready() const override {
    const auto of_node = node_.membership().error();
    const auto of_store = store_->error();
    for (const auto& error : {of_node, of_store}) {
      if (error && error->kind == cluster::ClusterError::Kind::refused)
        return NotReady{error->message, true};
    }
    if (!of_node && store_->ready()) return std::nullopt;
    const auto& error = of_node ? of_node : of_store;
    return NotReady{error ? error->message : "the streams are catching up", false,
                    bus_->error().has_value()};
  }

  void refresh_metrics(const std::function<void()>& done) override {
    // Do not wait for an unavailable store, because that is when a scrape matters most.
    if (not_ready()) return done();
    streams_->refresh_metrics(done);
  }

  void add_metrics(meta::Metrics& metrics) const override {
    streams_->add_metrics(metrics);
    add_membership_metrics(metrics);
    add_link_metrics(metrics);
  }

  void admit_signature(std::string_view authid, std::string_view signature,
                       const std::function<void(Expected<bool>)>& callback) override {
    signatures_.add(authid, signature, callback);
  }

 private:
  cluster::nats::Post poster() { return std::bind_front(&transports::EventLoop::post, &loop_); }
  cluster::OpenLog log_opener() {
    return [this](std::string_view name, cluster::StateMachine& machine) {
      return cluster::open_log(*bus_, loop_.timers(), settings_, realm_name_, name, machine);
    };
  }

  void add_membership_metrics(meta::Metrics& metrics) const {
    const cluster::Membership& membership = node_.membership();
    metrics.gauge("spillway_cluster_lease_held", "Whether this node is a member with a lease.")
        .add(membership.holds_lease());
    metrics.gauge("spillway_cluster_leader", "Whether this node leads.")
        .add(membership.term() != 0);
    metrics
        .gauge("spillway_cluster_log_lag", "Messages of the shared log that are not yet applied.")
        .add(membership.log().lag());
    metrics
        .counter("spillway_cluster_rebuilds_total",
                 "Times that this node's state differed from the others'.")
        .add(membership.log().rebuilds());
    metrics
        .counter("spillway_cluster_pauses_total",
                 "Times that a session was paused until the cluster had applied its changes.")
        .add(node_.throttle().pauses());
    metrics.gauge("spillway_listen_owned_topics", "Topics with an owner, once for each group.")
        .add(node_.local_ownership().topics());
  }

  void add_link_metrics(meta::Metrics& metrics) const {
    using Health = cluster::PeerLink::Health;
    std::map<Health, std::size_t> peers{
        {Health::up, 0}, {Health::slow, 0}, {Health::unreachable, 0}};
    std::uint64_t queued = 0;
    for (const auto& [member, link] : node_.links().all()) {
      ++peers[link->health()];
      queued += link->queued_bytes();
    }
    const auto by_state =
        metrics.gauge("spillway_cluster_peers", "The other nodes, as this one sees them.");
    for (const auto& [health, count] : peers) by_state.add(count, {{"state", name_of(health)}});
    metrics.gauge("spillway_cluster_queued_bytes", "Bytes that other nodes have not acknowledged.")
        .add(queued);
    metrics
        .counter("spillway_cluster_events_total",
                 "Events that went to other nodes, or came from them.")
        .add(node_.events().sent(), {{"direction", "sent"}})
        .add(node_.events().received(), {{"direction", "received"}});
    metrics.counter("spillway_cluster_gaps_total", "Times that all subscribers were told of a gap.")
        .add(node_.gaps().count());
  }

  const cluster::Settings& settings_;
  const std::string realm_name_;
  transports::EventLoop& loop_;
  SchedulerFactory schedulers_;
  std::unique_ptr<cluster::Bus> bus_;
  cluster::Node node_;
  std::shared_ptr<cluster::jetstore::ClusterStore> store_;
  std::unique_ptr<Feature> streams_;
  cluster::SeenSignatures signatures_;
};

}  // namespace

std::unique_ptr<Feature> make_cluster(const FeatureContext& context) {
  return std::make_unique<ClusterFeature>(context);
}

}  // namespace spillway::router

#endif
