// How other nodes see a session whose identity or permissions a reload has changed.
#include "base/crypto.hpp"
#include "cluster/simulation.hpp"
#include "cluster/wire.hpp"

namespace spillway::test {
namespace {

class NoRights final : public realm::AccessRights {
 public:
  bool allow(realm::Action /*action*/, std::string_view /*uri*/) const override { return false; }
};

struct ReloadedNodes : ThreeNodes {
  void reload() {
    b.node.reconfigure({}, listen::make_scheduler(listen::SchedulerKind::least_loaded, 1));
    settle();
  }
  void give_role(const std::string& role) {
    b.realm.find(client.id)->identity.authrole = role;
    reload();
  }
  void check_role(const std::string& role) {
    for (SimulatedNode& node : nodes) CHECK(node.realm.find(client.id)->identity.authrole == role);
  }
  void leave_testament() {
    client.call("wamp.session.add_testament",
                {"gone", {1}, Value::object(), {{"disclose_me", true}}});
  }

  FakeClient& client = b.join();
};

TEST_CASE_FIXTURE(ReloadedNodes,
                  "a new role reaches every node, and its session neither leaves nor joins") {
  FakeClient& monitor = a.join_with({"wamp.session.on_join", "wamp.session.on_leave"});
  const Value checksum = a.node.status()["checksum"];
  give_role("admin");
  CHECK(monitor.received_nothing());
  CHECK(monitor.call("wamp.session.get", {number(client.id)})["authrole"] == "admin");
  // Nodes of the first release skip `update` entries, and must still have the same checksum.
  CHECK(a.node.status()["checksum"] == checksum);
  add("d");
  check_role("admin");
}

TEST_CASE_FIXTURE(ReloadedNodes,
                  "a role that changes back before the log has the first change ends as it was") {
  const std::string former = b.realm.find(client.id)->identity.authrole;
  b.log_is_cut = true;
  give_role("admin");
  give_role(former);
  b.log_is_cut = false;
  settle();
  check_role(former);
}

TEST_CASE_FIXTURE(ReloadedNodes, "a node learns a new role that the state it started from lacks") {
  give_role("admin");
  const auto is_update = [](const Logged& logged) {
    return cluster::decode_entry(logged.entry)->verb == cluster::StateEntry::Verb::update;
  };
  const auto update = std::find_if(log.begin(), log.end(), is_update);
  REQUIRE(update != log.end());
  update->entry = cluster::encode({cluster::StateEntry::Verb::remove, cluster::SlowSession{}});
  add("d");
  check_role("admin");
}

TEST_CASE("a profile of the first release is read, and keeps that release's fingerprint") {
  const Value fields = json(R"({"session": 7, "member": 2, "transport": "websocket",
      "address": "10.0.0.1:80", "serializer": 0, "max_message": 1024,
      "identity": {"authid": "ada", "authrole": "guest", "authmethod": "ticket",
                   "authprovider": "static"},
      "features": {"publisher_passthru": false, "caller_passthru": false, "call_canceling": true,
                   "progressive_results": false, "progressive_invocations": false,
                   "callee_passthru": false}})");
  const std::string bytes = cluster::wire::join(
      std::uint8_t{1}, cluster::StateEntry::Verb::add, cluster::StateEntry{}.why, std::uint64_t{0},
      cluster::MemberId{}, std::uint8_t{3}, cluster::wire::pack(fields));
  auto entry = cluster::decode_entry(bytes);
  REQUIRE(entry);
  CHECK(cluster::encode(*entry) == bytes);

  auto& session_record = std::get<cluster::SessionRecord>(entry->record);
  CHECK(session_record.present_identity().authrole == "guest");
  session_record.updated_identity = realm::Identity{"ada", "admin", "ticket", "static"};
  session_record.authextra = cluster::wire::pack({{"floor", 9}});
  CHECK(cluster::summary_of(session_record).fingerprint == crypto::fingerprint(bytes));
}

TEST_CASE_FIXTURE(ReloadedNodes, "a snapshot holds a session's new role") {
  give_role("admin");
  b.frozen = true;
  c.restore_from(a);
  CHECK(c.realm.find(client.id)->identity.authrole == "admin");
}

TEST_CASE_FIXTURE(ReloadedNodes, "a dead node's testament is published in its author's last role") {
  FakeClient& subscriber = a.join_with({"gone"});
  leave_testament();
  give_role("admin");
  b.frozen = true;
  advance(kPastTheLease);
  CHECK(subscriber.next()[3]["publisher_authrole"] == "admin");
}

TEST_CASE_FIXTURE(ReloadedNodes,
                  "a dead node's testament is published only if its author had the right") {
  FakeClient& subscriber = a.join_with({"gone"});
  leave_testament();
  b.realm.find(client.id)->rights = std::make_shared<NoRights>();
  reload();
  std::size_t expected = 0;
  SUBCASE("lost") {}
  SUBCASE("lost and regained") {
    b.realm.find(client.id)->rights = nullptr;
    reload();
    expected = 1;
  }
  b.frozen = true;
  advance(kPastTheLease);
  const auto is_testament = [](const FrameRef& frame) {
    return json(frame->bytes())[4] == Value{1};
  };
  CHECK(std::cmp_equal(std::ranges::count_if(subscriber.inbox, is_testament), expected));
}

}  // namespace
}  // namespace spillway::test
