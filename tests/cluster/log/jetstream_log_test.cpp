#include "cluster/log/jetstream_log.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <deque>

#include "cluster/packing.hpp"
#include "policy/log.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster::replicated {
namespace {

using namespace std::chrono_literals;

// Keeps every entry.
struct Diary : Machine {
  void apply(std::string_view entry, Position position, Ticket own) override {
    entries.emplace_back(entry);
    last_position = position;
    if (own != 0) tickets.push_back(own);
  }
  std::string snapshot() const override {
    Packer out;
    out.put(entries);
    return out.bytes;
  }
  void restore(std::string_view snapshot) override {
    entries = Unpacker(snapshot).next<std::vector<std::string>>();
    restored.push_back(entries.size());
  }
  std::uint64_t checksum() const override { return std::hash<std::string>{}(snapshot()) + quirk; }
  void on_progress() override { ++progress; }

  std::vector<std::string> entries;
  std::vector<Ticket> tickets;
  std::vector<std::size_t> restored;  // the size of each snapshot
  Position last_position = 0;
  std::uint64_t quirk = 0;  // a difference that no rebuild mends
  int progress = 0;
};

// Passes everything on to a real bus, except what a test has it lose.
struct LossyBus : Bus {
  std::optional<Trouble> trouble() const override { return real->trouble(); }
  std::size_t max_payload() const override { return real->max_payload(); }
  std::string new_inbox() override { return real->new_inbox(); }
  void publish(const std::string& subject, std::string_view data,
               const std::string& reply) override {
    real->publish(subject, data, reply);
  }
  std::unique_ptr<Subscription> subscribe(const std::string& subject, Handler handler) override {
    return real->subscribe(subject, [this, handler](const BusMessage& message) {
      if (!loses()) handler(message);
    });
  }
  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Answer answer) override {
    real->request(loses() ? "nowhere" : subject, data, headers, timeout,
                  [this, answer](Expected<const BusMessage*, Trouble> reply) {
                    answer(loses() ? Trouble{Trouble::Kind::timeout, "lost"} : std::move(reply));
                  });
  }
  bool flush(const std::function<bool()>& done, Duration patience) override {
    return real->flush(done, patience);
  }
  bool loses() { return random() % 100 < percent_lost; }

  std::unique_ptr<Bus> real;
  unsigned percent_lost = 0;
  std::minstd_rand random{7};
};

struct Member {
  LossyBus bus;
  Diary diary;
  std::unique_ptr<Log> log;
};

struct LogRig : test::RealLoop {
  static test::NatsServers& lone_server() {
    static test::NatsServers servers;
    return servers;
  }

  Member& open(const Settings& settings) {
    Member& member = members.emplace_back();
    member.bus.real = nats::connect(settings, "test", timers, poster());
    member.log = open_log(member.bus, timers, settings, "realm", name, member.diary, tuning);
    return member;
  }

  void open_three(const test::NatsServers& servers) {
    for (std::size_t i = 0; i < 3; ++i) open(servers.settings(i));
    settle();
  }

  void settle() {
    run_until([&] {
      return std::ranges::all_of(members, [&](const Member& member) {
        const Log& log = *member.log;
        return log.caught_up() && log.settled() == log.proposed() &&
               log.applied() == members[0].log->applied();
      });
    });
  }

  // One from each member, as "member:ticket".
  void propose_round(std::size_t padding = 0) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      Log& log = *members[i].log;
      log.propose(fmt::format("{}:{} ", i, log.proposed() + 1) + std::string(padding, 'x'));
    }
  }

  void chat_until(const std::function<bool()>& condition) {
    Timer chatter(timers, [&] {
      propose_round();
      chatter.start(5ms);
    });
    chatter.start({});
    run_until(condition);
  }

  void check_each_once_and_in_order() {
    settle();
    std::vector<Ticket> counts(members.size());
    int misplaced = 0;
    for (const std::string& entry : members[0].diary.entries) {
      const std::size_t writer = std::stoul(entry);
      misplaced += entry.starts_with(fmt::format("{}:{} ", writer, ++counts.at(writer))) ? 0 : 1;
    }
    CHECK(misplaced == 0);
    for (std::size_t i = 0; i < members.size(); ++i) {
      CHECK(counts[i] == members[i].log->proposed());
      CHECK((members[i].diary.entries == members[0].diary.entries));
      CHECK(members[i].log->unsettled_bytes() == 0);
    }
  }

  std::string stream() const { return "spillway_realm_log_" + name; }
  Value info() {
    Value found;
    run_until([&] {
      const auto reply = call(*members[0].bus.real, "STREAM.INFO." + stream());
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
    run_until([&] { return log.trouble() && log.trouble()->kind == Trouble::Kind::refused; });
    CHECK_FALSE(log.caught_up());
    return log.trouble()->message;
  }

  static inline int logs = 0;
  std::string name = "log" + std::to_string(++logs);
  LogTuning tuning{.hearing = 200ms};
  std::deque<Member> members;
};

TEST_CASE_FIXTURE(LogRig,
                  "entries come back with their tickets and positions, also after a restart") {
  test::NatsServers servers;
  Member& first = open(servers.settings());
  CHECK(first.log->propose("a") == 1);
  CHECK(first.log->propose("") == 2);
  CHECK(first.log->unsettled_bytes() == 1);
  CHECK(first.diary.restored.empty());
  settle();
  CHECK(first.diary.tickets == std::vector<Ticket>{1, 2});
  CHECK(first.diary.progress > 0);

  servers.restart(0);
  first.log->propose("c");
  const Member& second = open(servers.settings());
  settle();
  CHECK(second.diary.entries == std::vector<std::string>{"a", "", "c"});
  CHECK(second.diary.tickets.empty());
  CHECK(second.diary.last_position == 3);
  CHECK(first.diary.restored.size() == 1);
  CHECK(second.log->lag() == 0);
}

TEST_CASE_FIXTURE(LogRig, "an entry of 5 MiB crosses whole, among others") {
  open_three(lone_server());
  members[0].log->propose("0:1 " + std::string(5 << 20, 'y'));
  propose_round(300'000);
  check_each_once_and_in_order();
  CHECK(std::ranges::count(members[1].diary.entries, (5U << 20) + 4, &std::string::size) == 1);
}

TEST_CASE_FIXTURE(LogRig, "a small max_payload limits neither entries nor snapshots") {
  const test::NatsServers servers(1, "max_payload: 2048");
  tuning.snapshot_after = 20;
  open(servers.settings());
  propose_round(50'000);
  chat_until([&] { return is_compacted(); });
  open(servers.settings());
  check_each_once_and_in_order();
}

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

TEST_CASE_FIXTURE(LogRig, "a difference that a rebuild does not mend is not rebuilt again") {
  tuning.check_every = 20ms;
  open_three(lone_server());
  members[2].diary.quirk = 1;
  chat_until([&] { return members[2].log->rebuilds() > 0; });
  const Instant enough = now() + 5 * tuning.hearing;
  chat_until([&] { return now() > enough; });
  CHECK(members[2].log->rebuilds() == 1);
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
  const std::uint64_t lost = info()["state"]["last_seq"];
  first.log->propose("kept");
  settle();
  REQUIRE(bool(call(first.bus, "STREAM.MSG.DELETE." + stream(), {{"seq", lost}})));
  members.clear();
  const Member& second = open(lone_server().settings());
  settle();
  CHECK(second.diary.entries == std::vector<std::string>{"kept"});
}

TEST_CASE_FIXTURE(LogRig, "junk in the stream is passed over, and a newer format stops the log") {
  Member& member = open(lone_server().settings());
  settle();
  const std::string subject = "spillway_realm.log." + name + ".put.data";
  member.bus.publish(subject, "junk", "");
  propose_round();
  check_each_once_and_in_order();
  member.bus.publish(subject, "SWL\x02", "");
  CHECK(refusal(lone_server().settings()).find("newer version") != std::string::npos);
}

TEST_CASE_FIXTURE(LogRig, "what waiting cannot mend is refused with its cause") {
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
    int winners = 0;  // each by its own account
    for (std::size_t i = 0; i < 3; ++i) {
      winners += members[i].diary.entries.at(3 * race) == std::to_string(i) ? 1 : 0;
    }
    sole_winners += winners == 1 ? 1 : 0;
  }
  spdlog::info("a race took {} us", (now() - start) / 1000 / 1us);
  CHECK(sole_winners == 1000);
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
