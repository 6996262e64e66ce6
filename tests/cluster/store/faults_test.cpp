// The store while nats-servers die, and while messages to them are lost.
#include "cluster/names.hpp"
#include "cluster/relay_bus.hpp"
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {
namespace {

TEST_CASE("an event whose publisher's tenure ends while it waits is not stored") {
  StoreCluster cluster;
  StoreNode& node = cluster.join();
  bool holds = true;
  const Conditions owned{.tenure = [&] { return holds; }};
  node.ask<Appended>(&Store::append, "s", numbered(1), owned);
  std::optional<Expected<Appended>> late;
  node.store->append("s", numbered(2), owned,
                     [&](Expected<Appended> result) { late = std::move(result); });
  holds = false;
  CHECK(node.ask<Appended>(&Store::append, "s", numbered(3), Conditions{}).sequence == 2);
  CHECK_FALSE(late.value());
}

TEST_CASE("a server's death loses no event, and below quorum requests fail until it heals") {
  test::NatsServers servers(3);
  StoreCluster cluster(servers);
  StoreNode& node = cluster.join();
  const auto info = cluster.loop.call(
      *node.bus, "STREAM.INFO." + prefix_of(cluster.settings, cluster.realm) + "_events_s");
  REQUIRE(info);
  const std::size_t leader = info->at("cluster").at("leader").get<std::string>().at(1) - '0';

  std::map<Sequence, std::uint64_t> acknowledged;
  std::uint64_t sent = 0;
  std::uint64_t answered = 0;
  const auto append_until = [&](const std::function<bool()>& enough) {
    cluster.loop.run_until([&] {
      while (sent - answered < 100) {
        node.store->append("s", numbered(++sent), {}, [&](const Expected<Appended>& result) {
          ++answered;
          if (result) REQUIRE(acknowledged.emplace(result->sequence, answered).second);
        });
      }
      return enough();
    });
  };
  append_until([&] { return acknowledged.size() > 300; });
  servers.kill(leader);
  append_until([&] { return acknowledged.size() > 1000; });
  cluster.loop.run_until([&] { return answered == sent; });

  servers.kill((leader + 1) % 3);
  std::optional<Expected<Scheduled>> scheduled;
  node.store->put_schedule({PublicationId{1}}, std::nullopt, kNoon,
                           [&](Expected<Scheduled> result) { scheduled = std::move(result); });
  const auto refused = node.attempt<Appended>(&Store::append, "s", numbered(++sent), Conditions{});
  ++answered;
  REQUIRE_FALSE(refused);
  CHECK(doctest::String(refused.error().message.c_str()) == doctest::Contains("NATS"));
  CHECK_FALSE(scheduled.value());

  servers.restart(leader);
  const std::size_t before = acknowledged.size();
  append_until([&] { return acknowledged.size() > before; });
  // Each stream elects a leader, and so does JetStream as a whole. Until all have, any request may
  // fail, even after one has succeeded.
  servers.restart((leader + 1) % 3);
  Page page;
  cluster.loop.run_until([&] {
    auto read = node.attempt<Page>(&Store::read, "s", StoreNode::all_from(1));
    if (read) page = std::move(*read);
    return read && node.attempt<std::vector<Schedule>>(&Store::list_schedules, 1U);
  });
  REQUIRE(page.events.size() == page.held.last);
  CHECK(std::ranges::adjacent_find(page.events, std::greater_equal{}, &Event::publication) ==
        page.events.end());
  for (const auto& [sequence, n] : acknowledged) {
    REQUIRE(number(page.events.at(sequence - 1).publication) == 1000 + n);
  }
}

// Loses chosen appends, or their answers. It can also answer as nats-server 2.10 does for an id
// that a message has taken without being stored.
class AppendLosingBus final : public RelayBus {
 public:
  enum class Fate : std::uint8_t { arrives, lost, answer_lost, id_taken };

  using RelayBus::RelayBus;

  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Answer answer) override {
    Fate fate = Fate::arrives;
    if (!fates.empty() && headers.contains("Nats-Msg-Id")) {
      fate = fates.front();
      fates.pop_front();
    }
    if (headers.contains("Nats-Msg-Id")) ++appends;
    const bool is_sent = fate == Fate::arrives || fate == Fate::answer_lost;
    if (subject.starts_with("$JS.API.STREAM.INFO.")) ++polls;
    std::string query(data);
    if (is_one_off && subject.starts_with("$JS.API.STREAM.MSG.GET.")) {
      query = Value{{"seq", Value::parse(data).at("seq").get<int>() - 1}}.dump();
    }
    real.request(is_sent ? subject : "nowhere", query, headers, timeout,
                 [fate, answer = std::move(answer)](Expected<const BusMessage*, Trouble> reply) {
                   if (fate == Fate::arrives) return answer(std::move(reply));
                   if (fate != Fate::id_taken)
                     return answer(Trouble{Trouble::Kind::timeout, "lost"});
                   const BusMessage receipt{.data = R"({"seq": 0, "duplicate": true})"};
                   answer(&receipt);
                 });
  }

  std::list<Fate> fates;
  std::size_t appends = 0;
  std::size_t polls = 0;
  bool is_one_off = false;  // as a replica that has drifted
};

using Fate = AppendLosingBus::Fate;

struct LossyStore : StoreCluster {
  // What becomes of one wave: the sequences, with "=" for a duplicate and "!" for a failure.
  std::string wave(std::size_t size, const std::list<Fate>& fates, const Conditions& conditions) {
    bus.fates = fates;
    std::string results;
    for (std::size_t i = 0; i < size; ++i) {
      store->append("s", numbered(++sent), conditions, [&](const Expected<Appended>& result) {
        if (result && result->outcome == Appended::Outcome::duplicate) results += "=";
        results += result ? std::to_string(result->sequence) + " " : "! ";
      });
    }
    loop.run_until([&] { return store->backlog() == 0; });
    return results;
  }
  std::string wave(const std::list<Fate>& fates, const Conditions& conditions = {}) {
    return wave(fates.size(), fates, conditions);
  }

  StoreNode& node = join();
  AppendLosingBus bus{*node.bus};
  std::unique_ptr<ClusterStore> store =
      open_cluster_store({bus, loop.timers, settings, realm,
                          [this](std::string_view name, Machine& machine) {
                            return open_log(*node.bus, loop.timers, settings, realm, name, machine);
                          },
                          node.standing});
  std::uint64_t sent = 0;
};

TEST_CASE_FIXTURE(LossyStore, "an append is sent again only if that keeps it single and in order") {
  CHECK(wave({Fate::arrives, Fate::answer_lost, Fate::lost}) == "1 2 3 ");
  CHECK(wave({Fate::lost, Fate::arrives}) == "! 4 ");
  CHECK(wave({Fate::lost, Fate::answer_lost, Fate::lost}) == "! 5 6 ");
  CHECK(wave({Fate::answer_lost}, {"k"}) == "7 ");
  CHECK(wave({Fate::answer_lost}, {"k"}) == "=7 ");
  CHECK(node.read().events.size() == 7);
}

TEST_CASE_FIXTURE(LossyStore, "appends that were stored without an answer are found by reading") {
  CHECK(wave(std::list(200, Fate::answer_lost)).ends_with(" 199 200 "));
  CHECK(bus.appends == 200);
}

TEST_CASE_FIXTURE(LossyStore, "a duplicate of what NATS has not stored is no acknowledgement") {
  CHECK(wave(1, {Fate::lost, Fate::id_taken}, {}) == "1 ");
  CHECK(wave(1, {Fate::id_taken}, {"k"}) == "2 ");
  CHECK(wave(1, std::list(100, Fate::id_taken), {"stuck"}) == "! ");
  CHECK(node.read().events.size() == 2);
}

TEST_CASE_FIXTURE(LossyStore, "a new leader is reported if it numbers the events otherwise") {
  std::vector<std::string> damage;
  store->follow_news({.stream_damaged = [&](const std::string& stream, const Failure& failure) {
    CHECK(stream == "s");
    damage.push_back(failure.message);
  }});
  const auto poll = [&](std::size_t times) {
    const std::size_t enough = bus.polls + times;
    loop.run_until([&] { return bus.polls >= enough; });
  };
  const std::string events = prefix_of(settings, realm) + "_events_s";
  const auto change_leader = [&] {
    const auto leader = [&] {
      const auto info = loop.call(*node.bus, "STREAM.INFO." + events);
      return info ? info->at("cluster").value("leader", "") : "";
    };
    const std::string former = leader();
    REQUIRE(loop.call(*node.bus, "STREAM.LEADER.STEPDOWN." + events));
    loop.run_until([&] {
      const std::string now = leader();
      return !now.empty() && now != former;
    });
  };
  wave({Fate::arrives, Fate::arrives});
  poll(4);
  change_leader();
  poll(3);
  CHECK(damage.empty());

  bus.is_one_off = true;
  change_leader();
  loop.run_until([&] { return !damage.empty(); });
  CHECK(doctest::String(damage[0].c_str()) == doctest::Contains("as number 2 of stream \"s\""));
}

TEST_CASE_FIXTURE(LossyStore, "a key whose id a conflict has spoilt still keeps an append single") {
  CHECK(wave({Fate::id_taken}, {"k", 0}) == "1 ");
  CHECK(wave({Fate::id_taken}, {"k", 0}) == "=1 ");
}

}  // namespace
}  // namespace spillway::cluster::jetstore
