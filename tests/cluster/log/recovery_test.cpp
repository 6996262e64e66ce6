// How the log recovers from lost messages, lost servers and diverged states.
#include "cluster/log/log_rig.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::cluster::replicated {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(LogRig, "lost batches, replies and deliveries neither lose nor repeat an entry") {
  tuning.resend_after = tuning.poll_after = 20ms;
  tuning.snapshot_after = 50;
  open_three(lone_server());
  for (LogNode& member : members) member.bus.percent_lost = 15;
  propose_round(600'000);
  propose_until([&] { return members[0].log->settled() > 300; });
  check_each_once_and_in_order();
}

TEST_CASE_FIXTURE(LogRig, "a late joiner, and a node that was away, restore from a snapshot") {
  tuning.snapshot_after = 20;
  open_three(lone_server());
  propose_round(200'000);
  settle();
  members[2].bus.percent_lost = 100;
  const std::uint64_t last_seen = info()["state"]["last_seq"];
  propose_until([&] { return info()["state"]["first_seq"] > last_seen + 20; });
  members[2].bus.percent_lost = 0;
  const LogNode& late = open(lone_server().settings());
  check_each_once_and_in_order();
  CHECK(late.machine.restored.back() > 3);
  CHECK(members[2].machine.restored.back() > 3);
  CHECK(members[2].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "a diverged node rebuilds its state, which never gets into a snapshot") {
  tuning.check_every = 50ms;
  tuning.reply_timeout = 500ms;
  tuning.snapshot_after = 20;
  open_three(lone_server());
  propose_round();
  settle();
  members[1].machine.entries[0] = "corrupt";
  // Only the diverged node writes, so that it is the node that attempts a snapshot.
  Log& diverged = *members[1].log;
  run_until([&] {
    if (diverged.settled() == diverged.proposed())
      diverged.propose(fmt::format("1:{} ", diverged.proposed() + 1));
    return diverged.rebuilds() > 0;
  });
  propose_until([&] { return is_compacted(); });
  open(lone_server().settings());
  check_each_once_and_in_order();
  CHECK(members[0].log->rebuilds() == 0);
  CHECK(members[1].log->rebuilds() == 1);
  CHECK(members[2].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig,
                  "a node stops rebuilding when a fresh snapshot does not repair its divergence") {
  tuning.check_every = 20ms;
  tuning.snapshot_after = kMaxId;
  open_three(lone_server());
  members[2].machine.checksum_offset = 1;
  const Log& diverged = *members[2].log;
  propose_until([&] { return diverged.rebuilds() > 1; });
  // Every other node answers a snapshot request, so the number of rebuilds depends on timing. A
  // node that kept requesting snapshots would never stop rebuilding.
  std::uint64_t rebuilds = 0;
  Instant at_rest;
  propose_until([&] {
    if (rebuilds != diverged.rebuilds()) at_rest = now() + 5 * tuning.reply_timeout;
    rebuilds = diverged.rebuilds();
    return now() > at_rest;
  });
  CHECK(members[0].log->rebuilds() == 0);
  CHECK(members[1].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(
    LogRig, "a new node adopts the others' state when the log differs from what they applied") {
  tuning.check_every = 1h;
  tuning.snapshot_after = kMaxId;
  tuning.snapshot_after_bytes = kMaxId;
  open(lone_server().settings());
  open(lone_server().settings());
  propose_round();
  settle();
  // Their first checksum rounds are over once both have written again and the replies are due.
  const Instant replies_due = now() + 2 * tuning.reply_timeout;
  propose_until([&] { return now() > replies_due; });
  settle();
  for (LogNode& member : members) member.machine.entries[0] = "from another replica";
  LogNode& newcomer = open(lone_server().settings());
  propose_until([&] { return newcomer.log->rebuilds() > 1 && newcomer.log->caught_up(); });
  settle();
  CHECK((newcomer.machine.entries == members[0].machine.entries));
  CHECK(members[0].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "after a wipe the log starts again, and positions keep growing") {
  test::NatsServers servers;
  open_three(servers);
  propose_until([&] { return members[0].log->settled() > 10; });
  settle();
  const Position before = members[0].log->applied();
  servers.kill(0);
  servers.wipe(0);
  members[1].log->propose("after");
  servers.restart(0);
  SUBCASE("among the same nodes") {}
  SUBCASE("with a newcomer") { open(servers.settings()); }
  run_until([&] {
    return std::ranges::all_of(members, [](const LogNode& member) {
      return member.machine.entries == std::vector<std::string>{"after"};
    });
  });
  for (const LogNode& member : members) CHECK(member.machine.last_position == before + 1);
}

TEST_CASE_FIXTURE(LogRig, "a frozen node notices that the log went back and has grown again") {
  tuning.check_every = 1h;
  test::NatsServers servers;
  LogNode& writer = open(servers.settings());
  const auto write = [&](const std::string& entry, int times) {
    for (int i = 0; i < times; ++i) {
      writer.log->propose(entry);
      run_until([&] { return writer.log->settled() == writer.log->proposed(); });
    }
  };
  // This node has its own event loop, so it is frozen while the writer's loop runs.
  LogRig other;
  other.name = name;
  const LogNode& frozen = other.open(servers.settings());
  const auto await_agreement = [&] {
    other.run_until([&] { return frozen.machine.entries == writer.machine.entries; });
  };
  write("kept", 1);
  servers.back_up(0);
  write("lost", 2);
  await_agreement();

  const Instant thaw = now() + 1100ms;
  servers.restore(0);
  write("new", 10);
  run_until([&] { return now() > thaw; });
  CHECK(std::ranges::count(writer.machine.entries, "lost") == 0);
  await_agreement();
  CHECK(frozen.log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "a message that NATS has lost is covered by another node's snapshot") {
  open(lone_server().settings());
  propose_until([&] { return members[0].log->settled() > 10; });
  REQUIRE(bool(call(members[0].bus, "STREAM.MSG.DELETE." + stream(), {{"seq", 2}})));
  open(lone_server().settings());
  check_each_once_and_in_order();
}

TEST_CASE_FIXTURE(LogRig, "a lost message that no snapshot covers is skipped after a timeout") {
  tuning.skip_after = 100ms;
  LogNode& first = open(lone_server().settings());
  first.log->propose("lost");
  settle();
  const std::uint64_t lost = 2;  // the first is the generation header
  first.log->propose("kept");
  settle();
  REQUIRE(bool(call(first.bus, "STREAM.MSG.DELETE." + stream(), {{"seq", lost}})));
  members.clear();
  const LogNode& second = open(lone_server().settings());
  settle();
  CHECK(second.machine.entries == std::vector<std::string>{"kept"});
}

TEST_CASE_FIXTURE(LogRig,
                  "the log survives its stream's leader being killed or frozen under load") {
  test::NatsServers servers(3);
  tuning.snapshot_after = 200;
  open_three(servers);
  propose_until([&] { return is_compacted(); });
  const auto recover = [&](std::string_view from) {
    const Instant start = now();
    propose_round();
    const ProposalId mark = members[0].log->proposed();
    propose_until([&] {
      return std::ranges::all_of(members, [&](auto& each) { return each.log->settled() >= mark; });
    });
    spdlog::info("recovered from {} in {} ms", from, (now() - start) / 1ms);
  };
  const auto await_replicas = [&] {
    propose_until([&] {
      const Value replicas = info()["cluster"]["replicas"];
      return replicas.size() == 2 && replicas[0]["current"] == true &&
             replicas[1]["current"] == true;
    });
  };

  std::size_t victim = leader();
  servers.kill(victim);
  recover("a kill");
  servers.restart(victim);
  await_replicas();
  victim = leader();
  servers.freeze(victim);
  recover("a freeze");
  servers.thaw(victim);
  recover("a thaw");
  open(servers.settings(victim));
  check_each_once_and_in_order();
  for (const LogNode& member : members) CHECK(member.log->rebuilds() == 0);
}

}  // namespace
}  // namespace spillway::cluster::replicated
