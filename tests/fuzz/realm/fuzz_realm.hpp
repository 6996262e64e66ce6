// A realm with its meta API and provider listen on a manual clock, its clients, and the invariants
// that must hold between any two messages.
#pragma once

#include <list>

#include "fuzz/realm/client.hpp"
#include "listen/manual_arbiter.hpp"
#include "meta/listen_api.hpp"
#include "meta/routing_api.hpp"
#include "meta/session_api.hpp"
#include "meta/slow_client_api.hpp"
#include "meta/testament_api.hpp"
#include "support/manual_clock.hpp"

namespace spillway::fuzz::conversation {

class FuzzRealm {
 public:
  explicit FuzzRealm(const listen::Settings& listen)
      : coordinator_(realm, listen, listen::make_scheduler(listen.scheduler, 0), arbiter) {
    meta::add_listen_api(realm.procedures(), coordinator_);
  }

  Client& join(Serializer serializer, std::size_t max_message, const Value& details) {
    Client& client =
        clients.emplace_back(realm, policy::PeerInfo{"rawsocket", "test", serializer, max_message});
    client.hello(details);
    require(client.has_joined, "a good HELLO is welcomed");
    sessions.add(number(client.id));
    return client;
  }

  void disconnect(Client& client) {
    client.is_open = false;
    realm.on_disconnect(client.id);
  }

  // Checks that the realm and its clients agree on sessions, subscriptions and registrations.
  void check_invariants() {
    std::size_t present = 0;
    for (const Client& client : clients) {
      const realm::Session* session = realm.find(client.id);
      require((session != nullptr) == client.is_open, "a session ends with its connection");
      if (session == nullptr) continue;
      ++present;
      require(realm.broker().subscriptions_of(*session).size() == client.subscriptions.size(),
              "a session has the subscriptions that it was told of");
      require(realm.dealer().registry().registrations_of(*session).size() ==
                  client.registrations.size(),
              "a session has the registrations that it was told of");
      require(client.is_paused || std::ranges::all_of(client.unanswered, is_call),
              "only a call is answered later, unless its session is held");
    }
    require(realm.sessions().size() == present, "the realm has no other sessions");
  }

  // Asks who owns a topic, as an admin would, once every claim is decided.
  void check_owners(const char* topic) {
    decide_claims();
    if (admin_ == nullptr || !admin_->is_open) {
      admin_ = &join(Serializer::msgpack, SIZE_MAX, Value::parse(R"({"roles": {"caller": {}}})"));
    }
    Client& admin = *admin_;
    admin.ask({MessageType::call}, Value::object(), "spillway.listen.get", Value::array({topic}));
    const Value& state = admin.last_result;
    require(state.at("provided") == !state.at("owners").empty(), "provided means owned");
    std::set<std::string> groups;
    for (const Value& owner : state.at("owners")) {
      require(groups.insert(owner.at("group").get<std::string>()).second,
              "a topic has one owner in a group");
      require(realm.find(owner.at("session").get<SessionId>()) != nullptr, "an owner is present");
    }
  }

  // Disconnects the clients one by one, and checks that no state is left.
  void check_teardown() {
    for (Client& client : clients) {
      decide_claims();
      require(!client.is_open || !client.is_paused, "no session is held for ever");
      disconnect(client);
      check_invariants();
      check_epochs(client);
    }
    decide_claims();
    for (Client& client : clients) client.answer_reports();
    clock.advance(std::chrono::minutes(1));
    require(realm.broker().subscriptions().empty(), "no subscription outlives its subscribers");
    require(realm.dealer().registry().registrations().empty(),
            "no registration outlives its callees");
    require(clock.timers.next_deadline() == Instant::max(), "no timer outlives the sessions");
  }

  test::ManualClock clock;
  test::ManualArbiter arbiter;
  std::list<Client> clients;
  Ids sessions;
  // Low enough for a short input to reach.
  policy::Limits limits{.max_subscriptions = 6,
                        .max_registrations = 3,
                        .max_pending_calls = 3,
                        .max_retained = 2000,
                        .max_testaments = 1500};
  realm::Realm realm{{}, limits, clock.timers};

 private:
  static bool is_call(const std::pair<const std::uint64_t, Client::Request>& request) {
    return request.second.type == MessageType::call;
  }

  void decide_claims() {
    do {
      clock.advance(std::chrono::milliseconds(1));
    } while (arbiter.decide());
  }

  static void check_epochs(const Client& witness) {
    std::map<std::pair<std::string, std::string>, std::uint64_t> epochs;
    for (const Value& change : witness.ownerships) {
      const std::uint64_t epoch = change.at("epoch");
      const std::uint64_t before =
          std::exchange(epochs[{change.at("topic"), change.at("group")}], epoch);
      require(change.at("session").is_null() ? epoch >= before : epoch > before,
              "epochs only grow");
    }
  }

  Client* admin_ = nullptr;
  meta::TestamentApi testaments_{realm};
  meta::SessionApi session_api_{realm};
  meta::RoutingApi routing_api_{realm};
  meta::SlowClientApi slow_client_api_{realm, {}};
  listen::Coordinator coordinator_;
};

}  // namespace spillway::fuzz::conversation
