// What the JetStream log replicates, and the setups that it refuses.
#include "cluster/log/log_rig.hpp"

namespace spillway::cluster::replicated {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(
    LogRig, "entries are applied with their proposal ids and positions, also after a restart") {
  test::NatsServers servers;
  LogNode& first = open(servers.settings());
  CHECK(first.log->propose("a") == 1);
  CHECK(first.log->propose("") == 2);
  CHECK(first.log->unsettled_bytes() == 1);
  CHECK(first.machine.restored.empty());
  settle();
  CHECK(first.machine.proposal_ids == std::vector<ProposalId>{1, 2});
  CHECK(first.machine.progress > 0);

  servers.restart(0);
  first.log->propose("c");
  const LogNode& second = open(servers.settings());
  settle();
  CHECK(second.machine.entries == std::vector<std::string>{"a", "", "c"});
  CHECK(second.machine.proposal_ids.empty());
  CHECK(second.machine.last_position == 3);
  CHECK(first.machine.restored.size() == 1);
  CHECK(second.log->lag() == 0);
}

TEST_CASE_FIXTURE(LogRig, "an entry of 5 MiB is replicated whole, among other entries") {
  open_three(lone_server());
  members[0].log->propose("0:1 " + std::string(5 << 20, 'y'));
  propose_round(300'000);
  check_each_once_and_in_order();
  CHECK(std::ranges::count(members[1].machine.entries, (5U << 20) + 4, &std::string::size) == 1);
}

TEST_CASE_FIXTURE(LogRig, "an urgent entry overtakes the entries that wait, whatever their size") {
  tuning.snapshot_after_bytes = std::uint64_t{1} << 30;
  LogNode& writer = open(lone_server().settings());
  const LogNode& reader = open(lone_server().settings());
  settle();
  SUBCASE("one large entry") { writer.log->propose(std::string(5 << 20, 'x')); }
  SUBCASE("many small entries") {
    for (int i = 0; i < 5000; ++i) writer.log->propose("x");
  }
  timers.run_due();  // sends the first of it
  const ProposalId urgent = writer.log->propose_urgently("urgent");
  run_until([&] { return writer.machine.proposal_ids.size() > writer.log->proposed(); });
  settle();
  CHECK(std::ranges::count(writer.machine.proposal_ids, urgent) == 1);
  CHECK(urgent > kUrgentProposals);
  CHECK(std::ranges::count(reader.machine.entries, "urgent") == 1);
  CHECK((reader.machine.entries.back() != "urgent"));
}

TEST_CASE_FIXTURE(LogRig, "a log of only urgent entries is compacted") {
  tuning.snapshot_after = 20;
  Log& log = *open(lone_server().settings()).log;
  run_until([&] {
    log.propose_urgently("renewal");
    return is_compacted();
  });
  CHECK(log.rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "a small max_payload limits neither entries nor snapshots") {
  const test::NatsServers servers(1, "max_payload: 2048");
  tuning.snapshot_after = 20;
  open(servers.settings());
  propose_round(50'000);
  propose_until([&] { return is_compacted(); });
  open(servers.settings());
  check_each_once_and_in_order();
}

TEST_CASE_FIXTURE(LogRig, "junk in the stream is skipped, and a newer format stops the log") {
  LogNode& member = open(lone_server().settings());
  settle();
  const std::string subject = "spillway_realm.log." + name + ".put.data";
  member.bus.publish(subject, "junk", "");
  propose_round();
  check_each_once_and_in_order();
  member.bus.publish(subject, "SWL\x02", "");
  CHECK(refusal(lone_server().settings()).find("newer version") != std::string::npos);
}

TEST_CASE_FIXTURE(LogRig, "a permanent error is reported as refused, with its cause") {
  Settings three = lone_server().settings();
  three.replicas = 3;
  CHECK(refusal(three).find("replicas = 3") != std::string::npos);
  members.clear();

  open(lone_server().settings());
  settle();
  CHECK(refusal(three).ends_with("has replicas = 1, but this node has replicas = 3"));

  name += "b";
  REQUIRE(bool(call(members[0].bus, "STREAM.CREATE." + stream(),
                    {{"name", stream()}, {"description", "Spillway log, format 2"}})));
  CHECK(refusal(lone_server().settings()).find("format 2") != std::string::npos);

  const test::NatsServers guarded(1, "authorization { user: ann, password: right }");
  Settings wrong = guarded.settings();
  wrong.user = "ann";
  wrong.password = "wrong";
  CHECK(refusal(wrong).find("credentials") != std::string::npos);

  const test::NatsServers plain(1, "", false);
  CHECK(refusal(plain.settings()).find("no JetStream") != std::string::npos);
}

TEST_CASE_FIXTURE(LogRig, "each of 1,000 races on three servers has one winner") {
  const test::NatsServers servers(3);
  open_three(servers);
  int sole_winners = 0;
  const Instant start = now();
  for (std::size_t race = 0; race < 1000; ++race) {
    for (std::size_t i = 0; i < 3; ++i) {
      members[(race + i) % 3].log->propose(std::to_string((race + i) % 3));
    }
    settle();
    int winners = 0;  // each judged from its own copy of the log
    for (std::size_t i = 0; i < 3; ++i) {
      winners += members[i].machine.entries.at(3 * race) == std::to_string(i) ? 1 : 0;
    }
    sole_winners += winners == 1 ? 1 : 0;
  }
  spdlog::info("a race took {} us", (now() - start) / 1000 / 1us);
  CHECK(sole_winners == 1000);
}

}  // namespace
}  // namespace spillway::cluster::replicated
