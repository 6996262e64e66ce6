// How the log recovers from lost messages, lost servers and states that differ.
#include "cluster/log/log_rig.hpp"
#include "wamp/ids.hpp"

namespace spillway::cluster::replicated {
namespace {

using namespace std::chrono_literals;

TEST_CASE_FIXTURE(LogRig, "lost batches, receipts and deliveries cost no entry and repeat none") {
  tuning.resend_after = tuning.look_after = 20ms;
  tuning.snapshot_after = 50;
  open_three(lone_server());
  for (Member& member : members) member.bus.percent_lost = 15;
  propose_round(600'000);
  chat_until([&] { return members[0].log->settled() > 300; });
  check_each_once_and_in_order();
}

TEST_CASE_FIXTURE(LogRig, "a late joiner, and a node that was away, restore from a snapshot") {
  tuning.snapshot_after = 20;
  open_three(lone_server());
  propose_round(200'000);
  settle();
  members[2].bus.percent_lost = 100;
  const std::uint64_t last_seen = info()["state"]["last_seq"];
  chat_until([&] { return info()["state"]["first_seq"] > last_seen + 20; });
  members[2].bus.percent_lost = 0;
  const Member& late = open(lone_server().settings());
  check_each_once_and_in_order();
  CHECK(late.diary.restored.back() > 3);
  CHECK(members[2].diary.restored.back() > 3);
  CHECK(members[2].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "a node that differs rebuilds itself, and its state is in no snapshot") {
  tuning.check_every = 50ms;
  tuning.hearing = 500ms;
  tuning.snapshot_after = 20;
  open_three(lone_server());
  propose_round();
  settle();
  members[1].diary.entries[0] = "corrupt";
  // Only the odd one writes, so that it is the one to try a snapshot.
  Log& odd = *members[1].log;
  run_until([&] {
    if (odd.settled() == odd.proposed()) odd.propose(fmt::format("1:{} ", odd.proposed() + 1));
    return odd.rebuilds() > 0;
  });
  chat_until([&] { return is_compacted(); });
  open(lone_server().settings());
  check_each_once_and_in_order();
  CHECK(members[0].log->rebuilds() == 0);
  CHECK(members[1].log->rebuilds() == 1);
  CHECK(members[2].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "a difference that even a fresh snapshot does not mend is left alone") {
  tuning.check_every = 20ms;
  tuning.snapshot_after = kMaxId;
  open_three(lone_server());
  members[2].diary.quirk = 1;
  const Log& odd = *members[2].log;
  chat_until([&] { return odd.rebuilds() > 1; });
  // Each other node answers a plea, so how many snapshots it tries depends on timing. A node that
  // went on pleading would never come to rest.
  std::uint64_t rebuilds = 0;
  Instant at_rest;
  chat_until([&] {
    if (rebuilds != odd.rebuilds()) at_rest = now() + 5 * tuning.hearing;
    rebuilds = odd.rebuilds();
    return now() > at_rest;
  });
  CHECK(members[0].log->rebuilds() == 0);
  CHECK(members[1].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "a newcomer whose log is not what the others applied takes their state") {
  tuning.check_every = 1h;
  tuning.snapshot_after = kMaxId;
  tuning.snapshot_after_bytes = kMaxId;
  open(lone_server().settings());
  open(lone_server().settings());
  propose_round();
  settle();
  // Their own first votes are over once both have written again, and a hearing has passed.
  const Instant heard = now() + 2 * tuning.hearing;
  chat_until([&] { return now() > heard; });
  settle();
  for (Member& member : members) member.diary.entries[0] = "from another replica";
  Member& newcomer = open(lone_server().settings());
  chat_until([&] { return newcomer.log->rebuilds() > 1 && newcomer.log->caught_up(); });
  settle();
  CHECK((newcomer.diary.entries == members[0].diary.entries));
  CHECK(members[0].log->rebuilds() == 0);
}

TEST_CASE_FIXTURE(LogRig, "after a wipe the log starts again, and positions keep growing") {
  test::NatsServers servers;
  open_three(servers);
  chat_until([&] { return members[0].log->settled() > 10; });
  settle();
  const Position before = members[0].log->applied();
  servers.kill(0);
  servers.wipe(0);
  members[1].log->propose("after");
  servers.restart(0);
  SUBCASE("among the same nodes") {}
  SUBCASE("with a newcomer") { open(servers.settings()); }
  run_until([&] {
    return std::ranges::all_of(members, [](const Member& member) {
      return member.diary.entries == std::vector<std::string>{"after"};
    });
  });
  for (const Member& member : members) CHECK(member.diary.last_position == before + 1);
}

TEST_CASE_FIXTURE(LogRig, "a message that NATS has lost is made up for by another node") {
  open(lone_server().settings());
  chat_until([&] { return members[0].log->settled() > 10; });
  REQUIRE(bool(call(members[0].bus, "STREAM.MSG.DELETE." + stream(), {{"seq", 2}})));
  open(lone_server().settings());
  check_each_once_and_in_order();
}

TEST_CASE_FIXTURE(LogRig, "a message that nobody can make up for does not stop the log for ever") {
  tuning.skip_after = 100ms;
  Member& first = open(lone_server().settings());
  first.log->propose("lost");
  settle();
  const std::uint64_t lost = 2;  // the first is the stream's origin
  first.log->propose("kept");
  settle();
  REQUIRE(bool(call(first.bus, "STREAM.MSG.DELETE." + stream(), {{"seq", lost}})));
  members.clear();
  const Member& second = open(lone_server().settings());
  settle();
  CHECK(second.diary.entries == std::vector<std::string>{"kept"});
}

TEST_CASE_FIXTURE(LogRig, "the log outlives its stream's leader, killed or frozen, under load") {
  test::NatsServers servers(3);
  tuning.snapshot_after = 200;
  open_three(servers);
  chat_until([&] { return is_compacted(); });
  const auto recover = [&](std::string_view from) {
    const Instant start = now();
    propose_round();
    const Ticket mark = members[0].log->proposed();
    chat_until([&] {
      return std::ranges::all_of(members, [&](auto& each) { return each.log->settled() >= mark; });
    });
    spdlog::info("recovered from {} in {} ms", from, (now() - start) / 1ms);
  };
  const auto await_replicas = [&] {
    chat_until([&] {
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
  for (const Member& member : members) CHECK(member.log->rebuilds() == 0);
}

}  // namespace
}  // namespace spillway::cluster::replicated
