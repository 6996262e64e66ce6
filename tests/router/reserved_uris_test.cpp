// Tests every procedure and topic that the router's features provide, so that new ones are covered
// automatically. Only those that need no permission must be listed here.
#include <set>

#include "auth_rig.hpp"
#include "router/hosted_realm.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::test {
namespace {

using realm::Scope;
using Type = realm::Parameter::Type;

// Every realm has the same roles, and a ticket of its own.
std::string config_of(const std::string& name) {
  return "name = '" + name + "'\n" + R"(
    [[realm.role]]
    name = "app"
    permission = [{uri = "", match = "prefix", allow = ["publish", "subscribe", "register", "call"]}]
    [[realm.role]]
    name = "admin"
    permission = [{uri = "", match = "prefix", allow = ["publish", "subscribe", "register", "call"]},
                  {uri = "wamp.", match = "prefix", allow = ["subscribe", "call"]},
                  {uri = "spillway.", match = "prefix", allow = ["subscribe", "call"]}]
    [[realm.role]]
    name = "nobody"
    [[realm.user]]
    authid = "admin"
    role = "admin"
    ticket = ")" +
         name + "\"";
}

// The worker's loop never runs, so the test's thread acts as the worker.
struct TwoRealms {
  FakeClient& connect(router::HostedRealm& hosted, std::string_view transport) {
    return clients.emplace_back(hosted.realm, policy::PeerInfo{transport, "", Serializer::json});
  }
  FakeClient& join(router::HostedRealm& hosted, const std::string& role,
                   const std::string& authid = "someone") {
    FakeClient& client = connect(hosted, "inprocess");
    say_hello(client, {{"authrole", role}, {"authid", authid}});
    REQUIRE(outcome(client) == role);
    return client;
  }

  ScratchDirectory scratch;
  store::DataDirectory directory{scratch.path() / "data", false};
  policy::Limits limits;
  policy::MemoryBudget budget{1 << 20};
  RouterOptions host;
  router::WorkerPool pool{limits};
  router::Worker worker{pool, 1, limits, budget, nullptr};
  std::list<FakeClient> clients;
  router::HostedRealm home{worker, realm_from(config_of("home")), limits, host, directory, nullptr,
                           {}};
  router::HostedRealm other{
      worker, realm_from(config_of("other")), limits, host, directory, nullptr, {}};
  const realm::ProcedureTable& table = home.realm.procedures();
};

// Arguments that aim at `id` and `name`.
Value arguments_for(const realm::Procedure& procedure, std::uint64_t id, const std::string& name) {
  const std::map<Type, Value> values{{Type::count, id},
                                     {Type::number, 0},
                                     {Type::flag, false},
                                     {Type::text, name},
                                     {Type::texts, Value::array({name})},
                                     {Type::args, Value::array()},
                                     {Type::kwargs, Value::object()},
                                     {Type::dictionary, kNoOptions},
                                     {Type::any, id}};
  Value args = Value::array();
  for (const realm::Parameter& parameter : procedure.parameters) {
    const bool is_given = parameter.required || parameter.name == "session";
    args.push_back(is_given ? values.at(parameter.type) : Value());
  }
  return args;
}

// Returns all the immediate replies to the call, as text.
std::string answers_to(FakeClient& client, std::string_view uri, const Value& args) {
  client.send_message({48, ++client.last_request, kNoOptions, uri, args});
  std::string answers;
  while (!client.received_nothing()) answers += client.next().dump();
  return answers;
}

bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST_CASE_FIXTURE(TwoRealms, "only what concerns the caller's own session needs no right") {
  const std::set<std::string_view> own{
      "spillway.session.refresh",      "spillway.session.set_policy",
      "spillway.session.backlog",      "spillway.session.on_gap",
      "spillway.session.on_revoked",   "wamp.session.add_testament",
      "wamp.session.flush_testaments", "spillway.stream.unfollow",
      "spillway.queue.leave",          "spillway.queue.ack",
      "spillway.queue.retry",          "spillway.queue.touch",
      "spillway.listen.accept",        "spillway.listen.reject",
      "spillway.listen.ready",         "spillway.listen.heartbeat",
      "spillway.listen.release",       "spillway.listen.stop",
      "spillway.listen.on_offer",      "spillway.listen.on_revoke",
      "spillway.listen.on_provider",   "spillway.stream.on_event",
      "spillway.queue.on_message"};
  const auto check_scope = [&](std::string_view uri, Scope scope) {
    CHECK_MESSAGE((scope == Scope::realm || own.contains(uri)), std::string(uri));
  };
  for (const auto& [uri, procedure] : table.procedures()) check_scope(uri, procedure.scope);
  for (const auto& [uri, scope] : table.topics()) check_scope(uri, scope);
}

TEST_CASE_FIXTURE(TwoRealms, "a role without the right is refused every procedure") {
  REQUIRE(table.procedures().contains("wamp.session.kill"));
  for (const auto& entry : table.procedures()) {
    const std::string uri(entry.first);
    INFO(uri);
    const Value args = arguments_for(entry.second, number(join(home, "app").id), "a.name");
    for (const char* role : {"nobody", "app"}) {
      FakeClient& client = join(home, role);
      const std::string answers = answers_to(client, uri, args);
      if (entry.second.scope != Scope::own_session) {
        CHECK(has(answers, kNotAuthorized));
      } else {
        CHECK_FALSE(has(answers, "no right to call"));
      }
      CHECK(client.ask(64, kNoOptions, uri)[0] == 8);
    }
    CHECK_FALSE(has(answers_to(join(home, "admin"), uri, args), kNotAuthorized));
  }
}

TEST_CASE_FIXTURE(TwoRealms, "a role without the right is refused every topic, by pattern too") {
  FakeClient& app = join(home, "app");
  FakeClient& admin = join(home, "admin");
  app.subscribe("", {{"match", "prefix"}});
  app.subscribe("..", {{"match", "wildcard"}});
  REQUIRE(table.topics().contains("wamp.session.on_join"));
  for (const auto& entry : table.topics()) {
    const std::string uri(entry.first);
    INFO(uri);
    CHECK(app.ask(16, Value{{"acknowledge", true}}, uri)[0] == 8);
    if (entry.second != Scope::realm) continue;
    CHECK(app.ask(32, kNoOptions, uri)[4] == kNotAuthorized);
    CHECK(app.ask(32, Value{{"match", "prefix"}}, uri)[4] == kNotAuthorized);
    admin.subscribe(uri);
    admin.inbox.clear();
    home.realm.broker().publish_meta(uri, Value::array());
    CHECK(std::exchange(admin.inbox, {}).size() == 1);
    CHECK(app.received_nothing());
  }
}

TEST_CASE_FIXTURE(TwoRealms, "the admin of another realm cannot enter, see or touch this one") {
  FakeClient& intruder = connect(home, "websocket");
  give_ticket(intruder, "admin", "other");
  CHECK(outcome(intruder) == kDenied);

  FakeClient& listener = join(other, "admin");
  for (const auto& [uri, scope] : table.topics()) listener.ask(32, kNoOptions, uri);
  REQUIRE(other.realm.broker().subscriptions().size() == table.topics().size());
  listener.inbox.clear();
  FakeClient& victim = join(home, "app", "victim");
  victim.subscribe("victim");
  victim.register_procedure("victim");
  for (const auto& [uri, scope] : table.topics()) {
    if (scope == Scope::realm) home.realm.broker().publish_meta(uri, Value::array());
  }
  CHECK(listener.received_nothing());
  listener.disconnect();

  for (const auto& entry : table.procedures()) {
    const std::string uri(entry.first);
    INFO(uri);
    const Value args = arguments_for(entry.second, number(victim.id), "victim");
    const std::string text = answers_to(join(other, "admin"), uri, args);
    const auto& parameters = entry.second.parameters;
    if (!parameters.empty() && parameters.front().name == "session") CHECK(text.starts_with("[8,"));
    if (!text.starts_with("[8,")) CHECK_FALSE(has(text, std::to_string(number(victim.id))));
    CHECK(victim.received_nothing());
    REQUIRE_FALSE(victim.close_request);
  }
}

}  // namespace
}  // namespace spillway::test
