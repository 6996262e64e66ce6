// The store while nats-servers die, and while messages to them are lost.
#include "cluster/names.hpp"
#include "cluster/relay_bus.hpp"
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {
namespace {

TEST_CASE("a queued event is not stored if its publisher's lease ends first") {
  StoreCluster cluster;
  StoreNode& node = cluster.join();
  bool holds = true;
  const AppendConditions owned{.lease_check = [&] { return holds; }};
  node.ask<AppendResult>(&Store::append, "s", numbered(1), owned);
  std::optional<Expected<AppendResult>> late;
  node.store->append("s", numbered(2), owned,
                     [&](Expected<AppendResult> result) { late = std::move(result); });
  holds = false;
  CHECK(node.ask<AppendResult>(&Store::append, "s", numbered(3), AppendConditions{}).sequence == 2);
  CHECK_FALSE(late.value());
}

TEST_CASE("a server's death loses no event, and requests fail only until a quorum is back") {
  test::NatsServers servers(3);
  StoreCluster cluster(servers);
  StoreNode& node = cluster.join();
  const auto info = cluster.loop.call(
      *node.bus, "STREAM.INFO." + prefix_of(cluster.settings, cluster.realm) + "_events_s");
  REQUIRE(info);
  const std::size_t leader =
      std::stoul(info->at("cluster").at("leader").get<std::string>().substr(1));

  std::map<Sequence, std::uint64_t> acknowledged;
  std::uint64_t sent = 0;
  std::uint64_t answered = 0;
  const auto append_until = [&](const std::function<bool()>& enough) {
    cluster.loop.run_until([&] {
      while (sent - answered < 100) {
        node.store->append("s", numbered(++sent), {}, [&](const Expected<AppendResult>& result) {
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
  std::optional<Expected<ScheduleResult>> scheduled;
  node.store->put_schedule({PublicationId{1}}, std::nullopt, kNoon,
                           [&](Expected<ScheduleResult> result) { scheduled = std::move(result); });
  const auto refused =
      node.attempt<AppendResult>(&Store::append, "s", numbered(++sent), AppendConditions{});
  ++answered;
  REQUIRE_FALSE(refused);
  CHECK(doctest::String(refused.error().message.c_str()) == doctest::Contains("NATS"));
  cluster.loop.run_until([&] { return scheduled.has_value(); });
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
  REQUIRE(page.events.size() == page.retained.last);
  CHECK(std::ranges::adjacent_find(page.events, std::greater_equal{}, &Event::publication) ==
        page.events.end());
  for (const auto& [sequence, n] : acknowledged) {
    REQUIRE(number(page.events.at(sequence - 1).publication) == 1000 + n);
  }
}

// Drops chosen appends, or their replies. It can also reply as nats-server 2.10 does when a message
// id is reserved but not stored, and as later versions do when they are overloaded or full, or have
// proposed a message that they then do not commit.
class AppendLosingBus final : public RelayBus {
 public:
  enum class Fate : std::uint8_t {
    arrives,
    lost,
    answer_lost,
    id_taken,
    overloaded,
    uncommitted,
    full
  };

  using RelayBus::RelayBus;

  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Callback callback) override {
    Fate fate = Fate::arrives;
    if (!fates.empty() && headers.contains("Nats-Msg-Id")) {
      fate = fates.front();
      fates.pop_front();
    }
    if (headers.contains("Nats-Msg-Id")) ++appends;
    const bool is_sent = fate == Fate::arrives || fate == Fate::answer_lost;
    std::string query(data);
    if (is_one_off && subject.starts_with("$JS.API.STREAM.MSG.GET.")) {
      query = Value{{"seq", Value::parse(data).at("seq").get<int>() - 1}}.dump();
    }
    real.request(is_sent ? subject : "nowhere", query, headers, timeout,
                 [fate, is_drifted = is_one_off && subject.starts_with("$JS.API.STREAM.INFO."),
                  callback = std::move(callback)](Expected<const BusMessage*, ClusterError> reply) {
                   if (reply && is_drifted) return answer_as_drifted(**reply, callback);
                   if (fate == Fate::arrives) return callback(std::move(reply));
                   const BusMessage receipt{.data = receipt_for(fate)};
                   if (receipt.data.empty())
                     return callback(ClusterError{ClusterError::Kind::timeout, "lost"});
                   callback(&receipt);
                 });
  }

  static void answer_as_drifted(const BusMessage& real_info, const Callback& callback) {
    Value info = Value::parse(real_info.data);
    info["cluster"]["leader"] = "drifted";
    const std::string text = info.dump();
    const BusMessage message{.data = text};
    callback(&message);
  }

  static std::string_view receipt_for(Fate fate) {
    if (fate == Fate::overloaded) return R"({"error": {"code": 429, "err_code": 10167}})";
    if (fate == Fate::full) return R"({"error": {"code": 400, "err_code": 10002}})";
    if (fate == Fate::uncommitted) {
      return R"({"error": {"code": 400, "err_code": 10071, "description": "last sequence: 9"}})";
    }
    return fate == Fate::id_taken ? R"({"seq": 0, "duplicate": true})" : "";
  }

  std::list<Fate> fates;
  std::size_t appends = 0;
  bool is_one_off = false;  // reads the wrong message, like a drifted replica
};

using Fate = AppendLosingBus::Fate;

struct LossyStore : StoreCluster {
  // Appends one batch, and returns its sequences, with "=" for a duplicate and "!" for a failure.
  std::string append_batch(std::size_t size, const std::list<Fate>& fates,
                           const AppendConditions& conditions) {
    bus.fates = fates;
    std::string results;
    for (std::size_t i = 0; i < size; ++i) {
      store->append("s", numbered(++sent), conditions, [&](const Expected<AppendResult>& result) {
        if (result && result->outcome == AppendResult::Outcome::duplicate) results += "=";
        results += result ? std::to_string(result->sequence) + " " : "! ";
      });
    }
    loop.run_until([&] { return store->backlog() == 0; });
    return results;
  }
  std::string append_batch(const std::list<Fate>& fates, const AppendConditions& conditions = {}) {
    return append_batch(fates.size(), fates, conditions);
  }

  StoreNode& node = join();
  AppendLosingBus bus{*node.bus};
  std::unique_ptr<ClusterStore> store =
      open_cluster_store({bus, loop.timers, settings, realm,
                          [this](std::string_view name, StateMachine& machine) {
                            return open_log(*node.bus, loop.timers, settings, realm, name, machine);
                          },
                          node.membership});
  std::uint64_t sent = 0;
};

TEST_CASE_FIXTURE(LossyStore, "an append is retried only if that cannot duplicate or reorder it") {
  CHECK(append_batch({Fate::arrives, Fate::answer_lost, Fate::lost}) == "1 2 3 ");
  CHECK(append_batch({Fate::lost, Fate::arrives}) == "! 4 ");
  CHECK(append_batch({Fate::lost, Fate::answer_lost, Fate::lost}) == "! 5 6 ");
  CHECK(append_batch({Fate::answer_lost}, {"k"}) == "7 ");
  CHECK(append_batch({Fate::answer_lost}, {"k"}) == "=7 ");
  CHECK(node.read().events.size() == 7);
}

TEST_CASE_FIXTURE(LossyStore, "appends that were stored without a reply are found by reading") {
  CHECK(append_batch(std::list(200, Fate::answer_lost)).ends_with(" 199 200 "));
  CHECK(bus.appends == 200);
}

TEST_CASE_FIXTURE(LossyStore, "a duplicate reply without a sequence is not an acknowledgement") {
  CHECK(append_batch(1, {Fate::lost, Fate::id_taken}, {}) == "1 ");
  CHECK(append_batch(1, {Fate::id_taken}, {"k"}) == "2 ");
  CHECK(append_batch(1, std::list(100, Fate::id_taken), {"stuck"}) == "! ");
  CHECK(node.read().events.size() == 2);
}

TEST_CASE_FIXTURE(LossyStore,
                  "a new stream leader is reported if it numbers the events differently") {
  std::vector<std::string> damage;
  store->set_observer({.stream_damaged = [&](const std::string& stream, const Failure& failure) {
    CHECK(stream == "s");
    damage.push_back(failure.message);
  }});
  const auto look = [&] {
    store->read("s", {}, [](const auto& page) { CHECK(bool(page)); });
    loop.run_until([&] { return store->backlog() == 0; });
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
  append_batch({Fate::arrives, Fate::arrives});
  look();
  change_leader();
  append_batch({Fate::arrives});
  look();
  CHECK(damage.empty());

  bus.is_one_off = true;
  look();
  REQUIRE(damage.size() == 1);
  CHECK(doctest::String(damage[0].c_str()) == doctest::Contains("as number 3 of stream \"s\""));
}

TEST_CASE_FIXTURE(LossyStore, "an append that an overloaded server drops is sent again") {
  CHECK(append_batch({Fate::arrives, Fate::overloaded, Fate::overloaded}) == "1 2 3 ");
}

TEST_CASE_FIXTURE(LossyStore, "a conflict with an uncommitted message is checked, and retried") {
  CHECK(append_batch({Fate::arrives, Fate::arrives}) == "1 2 ");
  CHECK(append_batch({Fate::uncommitted}, {.expected_last = 1}) == "2 ");
  CHECK(node.read().retained.last == 2);
  CHECK(append_batch({Fate::uncommitted}, {.expected_last = 2}) == "3 ");
  CHECK(node.read().events.size() == 3);
}

TEST_CASE_FIXTURE(LossyStore, "the store is down from a failed append until it stores something") {
  const auto put = [&] {
    bool is_stored = false;
    store->put_schedule({.id = PublicationId{7}, .due = kNoon}, std::nullopt, kNoon,
                        [&](const Expected<ScheduleResult>& result) { is_stored = bool(result); });
    loop.run_until([&] { return store->backlog() == 0; });
    return is_stored;
  };
  CHECK(append_batch({Fate::arrives}, {"k"}) == "1 ");
  CHECK_FALSE(store->write_failed());
  CHECK(append_batch({Fate::full}) == "! ");
  CHECK(store->write_failed());
  CHECK(append_batch({Fate::arrives}, {"k"}) == "=1 ");
  CHECK(store->write_failed());
  CHECK(put());
  CHECK_FALSE(store->write_failed());
  // Its id is taken now, which is the caller's fault.
  CHECK_FALSE(put());
  CHECK_FALSE(store->write_failed());
}

TEST_CASE_FIXTURE(LossyStore, "a key still deduplicates after a conflict has used up its id") {
  CHECK(append_batch({Fate::id_taken}, {"k", 0}) == "1 ");
  CHECK(append_batch({Fate::id_taken}, {"k", 0}) == "=1 ");
}

}  // namespace
}  // namespace spillway::cluster::jetstore
