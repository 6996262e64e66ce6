#include "cluster/simulation.hpp"

namespace spillway::test {
namespace {

constexpr std::chrono::milliseconds kTimeStep{10};

}  // namespace

class SimulatedNode::MemoryLog final : public cluster::Log {
 public:
  MemoryLog(SimulatedNode& node, cluster::StateMachine& own_machine)
      : machine(own_machine), node_(node) {
    node.log_ = this;
  }

  cluster::ProposalId propose(std::string entry) override {
    unsent_bytes_ += entry.size();
    unsent_.push_back({&node_, ++proposed_, std::move(entry)});
    return proposed_;
  }
  cluster::ProposalId propose_urgently(std::string entry) override {
    urgent_.push_back({&node_, ++proposed_urgently_, std::move(entry)});
    return proposed_urgently_;
  }
  void abandon() override {
    unsent_.clear();
    urgent_.clear();
    unsent_bytes_ = 0;
    settled_ = proposed_;
  }
  cluster::ProposalId proposed() const override { return proposed_; }
  cluster::ProposalId settled() const override { return settled_; }
  std::size_t unsettled_bytes() const override { return unsent_bytes_; }
  bool caught_up() const override { return caught_up_; }
  cluster::Position applied() const override { return position; }
  std::uint64_t lag() const override { return node_.world_.log.size() - position; }
  std::uint64_t rebuilds() const override { return 0; }
  std::optional<cluster::ClusterError> error() const override { return std::nullopt; }

  bool step() {
    auto& entries = node_.world_.log;
    if (!node_.urgent_is_cut) {
      for (auto& logged : std::exchange(urgent_, {})) entries.push_back(std::move(logged));
    }
    for (; !unsent_.empty() && node_.timers.now() >= can_store_at_; unsent_.pop_front()) {
      const std::size_t size = unsent_.front().entry.size();
      spend(can_store_at_, size, node_.store_rate);
      unsent_bytes_ -= size;
      entries.push_back(std::move(unsent_.front()));
    }
    const auto can_apply = [&] {
      return position < entries.size() && node_.timers.now() >= can_apply_at_;
    };
    if (caught_up_ && !can_apply()) return false;
    while (can_apply()) {
      const Simulation::Logged& logged = entries[position++];
      spend(can_apply_at_, logged.entry.size(), node_.apply_rate);
      const cluster::ProposalId own = logged.writer == &node_ ? logged.proposal_id : 0;
      if (own < cluster::kUrgentProposals) settled_ = std::max(settled_, own);
      machine.apply(logged.entry, position, own);
    }
    caught_up_ = true;
    machine.on_progress();
    return true;
  }

  cluster::StateMachine& machine;
  cluster::Position position = 0;

 private:
  void spend(Instant& free_at, std::size_t bytes, std::size_t rate) const {
    if (rate == 0) return;
    free_at =
        std::max(free_at, node_.timers.now() - kTimeStep) +
        Duration(kTimeStep) * static_cast<Duration::rep>(bytes) / static_cast<Duration::rep>(rate);
  }

  SimulatedNode& node_;
  std::deque<Simulation::Logged> unsent_, urgent_;
  std::size_t unsent_bytes_ = 0;
  Instant can_store_at_, can_apply_at_;
  cluster::ProposalId proposed_urgently_ = cluster::kUrgentProposals;
  cluster::ProposalId proposed_ = 0;
  cluster::ProposalId settled_ = 0;
  bool caught_up_ = false;
};

SimulatedNode::SimulatedNode(Simulation& world, cluster::Settings own_settings,
                             std::uint64_t memory)
    : settings(std::move(own_settings)),
      timers(world.clock),
      realm({}, limits, timers),
      world_(world),
      budget_(memory),
      node({realm, *this, settings,
            [this](std::string_view /*name*/, cluster::StateMachine& machine) {
              return std::make_unique<MemoryLog>(*this, machine);
            },
            outboxes_, [this](std::function<void()> task) { tasks_.push_back(std::move(task)); },
            [] { return false; },
            [&world] {
              return static_cast<std::uint64_t>(world.clock.now().time_since_epoch() /
                                                std::chrono::microseconds(1));
            },
            resumable_clients},
           {{},
            listen::make_scheduler(listen::SchedulerKind::least_loaded, 1),
            [](realm::ProcedureTable& table, listen::Coordinator& coordinator) {
              meta::add_listen_api(table, coordinator);
            }}) {
  meta::add_listen_api(realm.procedures(), node.listen_forwarder());
}

FakeClient& SimulatedNode::join() {
  FakeClient& client =
      clients.emplace_back(realm, policy::PeerInfo{"websocket", "test", Serializer::json});
  client.settle = [this] { world_.settle(); };
  client.send_json(R"([1, "realm1", {"roles": {"callee": {"features": {"call_canceling": true,
      "progressive_call_results": true, "progressive_call_invocations": true}}}}])");
  if (client.received_nothing()) world_.advance(cluster::kMaxHold);
  client.welcome = client.next();
  return client;
}

FakeClient& SimulatedNode::join_with(std::initializer_list<std::string_view> topics) {
  FakeClient& client = join();
  for (const std::string_view topic : topics) client.subscribe(std::string(topic));
  return client;
}

void SimulatedNode::restore_from(const SimulatedNode& other) {
  log_->position = other.log_->position;
  restore(other.snapshot());
}

void SimulatedNode::restore(std::string_view snapshot) {
  log_->machine.restore(snapshot);
  log_->machine.on_progress();
  world_.settle();
}

std::string SimulatedNode::snapshot() const { return log_->machine.snapshot().join(); }

void SimulatedNode::receive_packet(std::string_view bytes) {
  for (const auto& [subject, handler] : std::map(handlers_)) handler({subject, {}, bytes});
  world_.settle();
}

bool SimulatedNode::step() {
  if (frozen) return false;
  const bool has_work = !tasks_.empty() || timers.next_deadline() <= timers.now();
  for (const auto& task : std::exchange(tasks_, {})) task();
  timers.run_due();
  return (!log_is_cut && log_->step()) || has_work;
}

std::optional<cluster::ClusterError> SimulatedNode::error() const {
  if (!bus_is_cut) return std::nullopt;
  return cluster::ClusterError{cluster::ClusterError::Kind::unreachable, "NATS is out of reach"};
}

void SimulatedNode::publish(const std::string& subject, std::string_view data,
                            const std::string& /*reply*/) {
  REQUIRE(data.size() <= max_payload());
  bytes_sent += data.size();
  if (on_packet_sent) on_packet_sent(data);
  if (bus_is_cut || (loses_packet && loses_packet())) return;
  for (SimulatedNode& other : world_.nodes) {
    if (other.bus_is_cut || !other.handlers_.contains(subject)) continue;
    other.tasks_.emplace_back([&other, subject, bytes = std::string(data)] {
      const auto handler = other.handlers_.find(subject);
      if (handler != other.handlers_.end()) handler->second({subject, {}, bytes});
    });
  }
}

std::unique_ptr<cluster::Bus::Subscription> SimulatedNode::subscribe(const std::string& subject,
                                                                     Handler handler) {
  struct Inbox final : Subscription {
    Inbox(SimulatedNode& own_node, std::string own_subject)
        : node(own_node), subject(std::move(own_subject)) {}
    ~Inbox() override { node.handlers_.erase(subject); }
    SimulatedNode& node;
    std::string subject;
  };
  handlers_[subject] = std::move(handler);
  return std::make_unique<Inbox>(*this, subject);
}

bool SimulatedNode::flush(const std::function<bool()>& done, Duration timeout) {
  for (Duration waited{}; !done(); waited += kTimeStep) {
    if (waited >= timeout) return false;
    world_.advance(kTimeStep);
  }
  return true;
}

SimulatedNode& Simulation::add(const std::string& name, std::uint64_t memory) {
  SimulatedNode& node =
      nodes.emplace_back(*this, cluster::Settings{.node = name, .lease = lease}, memory);
  advance(kTimeStep);
  return node;
}

void Simulation::settle() {
  for (bool busy = true; std::exchange(busy, false);) {
    for (SimulatedNode& node : nodes) busy = node.step() || busy;
  }
}

void Simulation::advance(Duration time) {
  settle();
  for (Duration passed{}; passed < time; passed += kTimeStep) {
    clock.advance(kTimeStep);
    settle();
  }
}

void ThreeNodes::check_agreement() {
  const Value first = a.node.status();
  CHECK(first["nodes"].size() == 3);
  CHECK(first["leader"].is_string());
  for (const SimulatedNode* other : {&b, &c}) {
    const Value status = other->node.status();
    CHECK(status["checksum"] == first["checksum"]);
    CHECK(status["leader"] == first["leader"]);
  }
  CHECK(b.realm.sessions().size() == a.realm.sessions().size());
  CHECK(c.realm.sessions().size() == a.realm.sessions().size());
}

}  // namespace spillway::test
