#include "meta/session_api.hpp"
#include "meta/slow_client_api.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using policy::LimitKind;

struct WithHistory : RealmFixture {
  FakeClient& join_as(const std::string& authid, const std::string& address = "192.0.2.1:1") {
    FakeClient& client = join(R"({"roles": {}})", {"websocket", address, Serializer::json});
    realm.find(client.id)->identity = {authid, "user", "ticket"};
    return client;
  }
  Value history(const Value& arguments = Value::object()) {
    return admin.call("spillway.session.history", Value::array(), arguments);
  }
  Value episodes() { return admin.call("spillway.session.slow_history"); }

  meta::SlowClientApi api{realm, {}};
  meta::SessionApi sessions{realm};
  FakeClient& admin = join();
};

Value column(const Value& rows, const char* key) {
  Value values = Value::array();
  for (const Value& row : rows) values.push_back(row.at(key));
  return values;
}

TEST_CASE_FIXTURE(WithHistory, "the history says why each session ended, newest first") {
  auto &polite = join_as("a"), &lost = join_as("b"), &killed = join_as("c");
  auto &evicted = join_as("d"), &aborting = join_as("e");
  connect().disconnect();
  clock.advance(90s);
  polite.send_json(R"([6, {}, "wamp.close.normal"])");
  realm.on_disconnect(lost.id, "reset");
  admin.call("wamp.session.kill", {killed.id, "app.banned", "spam"});
  realm.on_evicted(evicted.id, LimitKind::max_age, 3);
  aborting.send_json(R"([3, {}, "app.oops"])");

  const Value ended = history();
  CHECK(column(ended, "reason") ==
        json(R"(["client_aborted", "spillway.close.slow_client", "app.banned", "connection_lost",
                 "wamp.close.goodbye_and_out"])"));
  CHECK(ended[2]["message"] == Value("spam"));
  CHECK(ended[3]["message"] == Value("reset"));
  CHECK(ended[4]["ended_ms"].get<int64_t>() - ended[4]["joined_ms"].get<int64_t>() == 90'000);
}

TEST_CASE_FIXTURE(WithHistory, "a session is found by its authid, its address or part of its id") {
  auto &ada = join_as("ada", "192.0.2.7:9"), &adam = join_as("adam");
  const Value present =
      admin.call("spillway.session.slowest", Value::array(), {{"contains", "ada"}});
  CHECK(column(present, "session") == Value::array({ada.id, adam.id}));
  CHECK(admin.call("spillway.session.slowest", Value::array(), {{"contains", "nobody"}}) ==
        Value::array());
  ada.disconnect();
  adam.disconnect();
  CHECK(column(history({{"authid", "ada"}}), "session") == Value::array({ada.id}));
  CHECK(column(history({{"contains", ".7:"}}), "session") == Value::array({ada.id}));
  CHECK(column(history({{"contains", std::to_string(number(ada.id)).substr(1)}}), "session") ==
        Value::array({ada.id}));
  CHECK(column(history({{"contains", "da"}, {"limit", 1}}), "session") == Value::array({adam.id}));
}

TEST_CASE_FIXTURE(WithHistory, "a long text is cut between two characters") {
  std::string euros;
  for (int count = 0; count < 1000; ++count) euros += "€";
  admin.call("wamp.session.kill", {join_as("a").id, "app.banned", euros});
  CHECK(history()[0]["message"] == Value(euros.substr(0, 255)));
}

TEST_CASE("a full history forgets the oldest, but first those of a client with very many") {
  realm::RecentRecords<realm::EndedSession> records(100);
  std::uint64_t id = 0;
  const auto add = [&](const std::string& authid, bool is_anonymous = false) {
    ++id;
    records.put(id, {.who = {.authid = authid, .peer = "192.0.2.1:1", .is_anonymous = is_anonymous},
                     .ended_ms = id});
  };
  add("quiet");
  for (int count = 0; count < 500; ++count) {
    add("loop");
    add(std::to_string(count), true);
  }
  CHECK(records.all().size() == 100);
  CHECK(records.find(1) != nullptr);
  CHECK(records.find(id) != nullptr);
  for (int count = 0; count < 100; ++count) add("user" + std::to_string(count));
  CHECK(records.all().size() == 100);
  CHECK(records.find(1) == nullptr);
}

TEST_CASE_FIXTURE(WithHistory,
                  "sessions that end together are reported, even if the history is full") {
  struct Reports final : realm::SessionHistory::Replica {
    void share(const realm::EndedSession& /*ended*/) override { ++count; }
    void share(const realm::SlowEpisode& /*episode*/) override {}
    int count = 0;
  } reports;
  realm.history().set_replica(reports, [] { return 2; });
  for (std::uint64_t id = 1; id <= realm::SessionHistory::kMaxEnded; ++id) {
    realm.history().merge({.who = {SessionId{id}, std::to_string(id)},
                           .ended_ms = 1,
                           .traffic = realm::SessionTraffic{}});
  }
  std::vector<SessionId> ended;
  for (int count = 0; count < 60; ++count) {
    FakeClient& client = join_as("shared");
    client.disconnect();
    ended.push_back(client.id);
  }
  for (const SessionId id : ended) realm.history().record_traffic(id, {}, 0);
  CHECK(reports.count == 60);
}

TEST_CASE_FIXTURE(WithHistory,
                  "the slow history has each episode with its outcome, open ones first") {
  auto &recovers = join_as("a"), &evicted = join_as("b"), &leaves = join_as("c"),
       &stays = join_as("d");
  for (const FakeClient* client : {&stays, &recovers, &evicted, &leaves}) {
    realm.on_slow(client->id, LimitKind::max_age,
                  {.oldest = 5s, .cause = policy::BacklogCause::transport});
  }
  realm.on_recovered(recovers.id, 4);
  realm.on_evicted(evicted.id, LimitKind::memory, 5);
  leaves.disconnect();
  realm.history().record_traffic(leaves.id, {.dropped = 6}, 0);

  const Value seen = episodes();
  CHECK(column(seen, "authid") == json(R"(["d", "c", "b", "a"])"));
  CHECK(column(seen, "outcome") == json(R"([null, "left", "evicted", "recovered"])"));
  CHECK(column(seen, "dropped") == json("[null, 6, 5, 4]"));
  CHECK(seen[0]["duration_ms"] >= 5000);
}

TEST_CASE_FIXTURE(WithHistory, "a stall is one episode with the backlogs in it, and no on_slow") {
  auto& client = join_as("a");
  auto& watcher = join();
  watcher.subscribe("spillway.session.on_slow");
  realm.on_stalled(client.id, true, {70, 7s});
  CHECK(watcher.received_nothing());
  CHECK(realm.history().stalled_count() == 1);
  CHECK(episodes()[0]["limit"] == Value("unconfirmed"));
  for (int count = 0; count < 2; ++count) {
    realm.on_slow(client.id, LimitKind::max_events, {});
    realm.on_recovered(client.id, 3);
  }
  CHECK(column(episodes(), "outcome") == json("[null]"));
  realm.on_stalled(client.id, false, {});
  CHECK(column(episodes(), "dropped") == json("[6]"));
  realm.on_stalled(client.id, true, {});
  client.disconnect();
  CHECK(realm.history().stalled_count() == 0);
}

}  // namespace
}  // namespace spillway::test
