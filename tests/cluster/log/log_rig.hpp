// Logs on real NATS servers, each with a state machine that records its entries, and a bus that can
// drop messages.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "base/log.hpp"
#include "cluster/log/jetstream_log.hpp"
#include "cluster/packing.hpp"
#include "cluster/relay_bus.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::replicated {

struct RecordingMachine : StateMachine {
  void apply(std::string_view entry, Position position, ProposalId own) override {
    entries.emplace_back(entry);
    last_position = position;
    if (own != 0) proposal_ids.push_back(own);
  }
  SnapshotParts snapshot() const override { return SnapshotParts::of(packed()); }
  std::string packed() const {
    Packer out;
    out.put(entries);
    return out.bytes;
  }
  void restore(std::string_view snapshot) override {
    entries = Unpacker(snapshot).next<std::vector<std::string>>();
    restored.push_back(entries.size());
  }
  std::uint64_t checksum() const override {
    return std::hash<std::string>{}(packed()) + checksum_offset;
  }
  void on_progress() override { ++progress; }

  std::vector<std::string> entries;
  std::vector<ProposalId> proposal_ids;
  std::vector<std::size_t> restored;  // the number of entries in each restored snapshot
  Position last_position = 0;
  std::uint64_t checksum_offset = 0;  // simulates a divergence that no rebuild repairs
  int progress = 0;
};

// Drops a percentage of requests, replies and deliveries.
struct LossyBus : RelayBus {
  using RelayBus::RelayBus;

  std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) override {
    return real.subscribe(subject, [this, handler](const BusMessage& message) {
      if (!loses()) handler(message);
    });
  }
  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Callback callback) override {
    real.request(
        loses() ? "nowhere" : subject, data, headers, timeout,
        [this, callback](Expected<const BusMessage*, ClusterError> reply) {
          callback(loses() ? ClusterError{ClusterError::Kind::timeout, "lost"} : std::move(reply));
        });
  }
  bool loses() { return random() % 100 < percent_lost; }

  unsigned percent_lost = 0;
  std::minstd_rand random{7};
};

struct LogNode {
  explicit LogNode(std::unique_ptr<Bus> real) : connection(std::move(real)) {}

  std::unique_ptr<Bus> connection;
  LossyBus bus{*connection};
  RecordingMachine machine;
  std::unique_ptr<Log> log;
};

struct LogRig : test::RealTimeLoop {
  static test::NatsServers& lone_server() {
    static test::NatsServers servers;
    return servers;
  }

  LogNode& open(const Settings& settings) {
    LogNode& member = members.emplace_back(nats::connect(settings, "test", timers, poster()));
    member.log = open_log(member.bus, timers, settings, "realm", name, member.machine, tuning);
    return member;
  }

  void open_three(const test::NatsServers& servers) {
    for (std::size_t i = 0; i < 3; ++i) open(servers.settings(i));
    settle();
  }

  void settle() {
    run_until([&] {
      return std::ranges::all_of(members, [&](const LogNode& member) {
        const Log& log = *member.log;
        return log.caught_up() && log.settled() == log.proposed() &&
               log.applied() == members[0].log->applied();
      });
    });
  }

  // Proposes one entry from each node, as "index:proposal id".
  void propose_round(std::size_t padding = 0) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      Log& log = *members[i].log;
      log.propose(fmt::format("{}:{} ", i, log.proposed() + 1) + std::string(padding, 'x'));
    }
  }

  void propose_until(const std::function<bool()>& condition) {
    Timer proposer(timers, [&] {
      propose_round();
      proposer.start(std::chrono::milliseconds(5));
    });
    proposer.start({});
    run_until(condition);
  }

  void check_each_once_and_in_order() {
    settle();
    std::vector<ProposalId> counts(members.size());
    int misplaced = 0;
    for (const std::string& entry : members[0].machine.entries) {
      const std::size_t writer = std::stoul(entry);
      misplaced += entry.starts_with(fmt::format("{}:{} ", writer, ++counts.at(writer))) ? 0 : 1;
    }
    CHECK(misplaced == 0);
    for (std::size_t i = 0; i < members.size(); ++i) {
      CHECK(counts[i] == members[i].log->proposed());
      CHECK((members[i].machine.entries == members[0].machine.entries));
      CHECK(members[i].log->unsettled_bytes() == 0);
    }
  }

  std::string stream() const { return "spillway_realm_log_" + name; }
  Value info() {
    Value found;
    run_until([&] {
      const auto reply = call(*members[0].connection, "STREAM.INFO." + stream());
      if (reply) found = *reply;
      return !found.is_null();
    });
    return found;
  }
  bool is_compacted() { return info()["state"]["first_seq"] > 1; }
  std::size_t leader() {
    return std::stoul(info()["cluster"]["leader"].get<std::string>().substr(1));
  }

  std::string refusal(const Settings& settings) {
    const Log& log = *open(settings).log;
    run_until([&] { return log.error() && log.error()->kind == ClusterError::Kind::refused; });
    CHECK_FALSE(log.caught_up());
    return log.error()->message;
  }

  static inline int logs = 0;
  std::string name = "log" + std::to_string(++logs);
  LogTuning tuning{.reply_timeout = std::chrono::milliseconds(200)};
  std::deque<LogNode> members;
};

}  // namespace spillway::cluster::replicated
