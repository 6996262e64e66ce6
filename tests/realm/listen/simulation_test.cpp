// Providers and consumers do things in a random order. What each provider believes that it owns
// comes only from the messages that it was sent.
#include <map>
#include <random>
#include <set>

#include "realm/listen/coordinator.hpp"
#include "realm/listen/slow_ledger.hpp"
#include "support/conversation.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
namespace listen = realm::listen;

constexpr std::array<std::string_view, 4> kTopics{"a.x", "a.y", "b.x", "b.y"};
constexpr std::array<std::string_view, 2> kGroups{"feed", "audit"};
constexpr auto kHeartbeat = 300ms;

struct Interest {
  std::string_view text;
  std::string_view match;
  std::array<bool, kTopics.size()> covers;
};
constexpr std::array<Interest, 4> kInterests{{{"", "prefix", {true, true, true, true}},
                                              {"a.", "prefix", {true, true, false, false}},
                                              {".x", "wildcard", {true, false, true, false}},
                                              {"b.y", "exact", {false, false, false, true}}}};

using Place = std::pair<std::string, std::string>;  // a topic and a group

// A session with at most one listener at a time.
struct Actor {
  FakeClient* client = nullptr;
  std::map<std::size_t, SubscriptionId> subscriptions;
  listen::ListenerId listener{};
  const Interest* interest = nullptr;
  std::string group;
  listen::Terms terms;
  bool hung = false;
  bool draining = false;
  std::deque<std::pair<listen::OfferId, std::string>> offers;
  std::map<std::uint64_t, std::string> accepts;  // by request
  std::set<std::string> owned;
};

class Simulation : Conversation {
 public:
  explicit Simulation(unsigned seed)
      : random_(seed),
        coordinator_(realm,
                     {.offer_timeout = 100ms,
                      .rediscover = 200ms,
                      .linger = seed % 3 == 0 ? 50ms : 0ms,
                      .max_offers = 1 + seed % 4},
                     policy::make_scheduler(static_cast<policy::SchedulerKind>(seed % 5), seed),
                     ledger_) {
    ledger_.at_once = seed % 2 == 0;
  }

  // Returns how many ownerships it saw begin.
  int run() {
    for (int step = 0; step < 100; ++step) {
      act(actors_.at(below(actors_.size())));
      listen_to_all();
    }
    come_to_rest();
    for (std::size_t topic = 0; topic < kTopics.size(); ++topic) {
      for (const auto group : kGroups) check_at_rest(topic, group);
    }
    for (const Actor& actor : actors_) {
      if (actor.client != nullptr) actor.client->disconnect();
    }
    while (ledger_.decide()) continue;
    clock.advance(1ms);
    REQUIRE(coordinator_.directory().size() == 0);
    return ownerships_;
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  realm::Session& session_of(const Actor& actor) { return *realm.find(actor.client->id); }
  realm::Reply reply_to(const Actor& actor) {
    return {realm, actor.client->id, RequestId{++actor.client->last_request}};
  }
  listen::Listener* listener_of(const Actor& actor) {
    if (actor.client == nullptr) return nullptr;
    const auto found = coordinator_.find_listener(session_of(actor), actor.listener);
    return found ? *found : nullptr;
  }

  void act(Actor& actor) {
    if (actor.client == nullptr) enter(actor);
    const std::size_t roll = below(100);
    if (roll < 15) return toggle_subscription(actor, below(kTopics.size()));
    if (roll < 30) return pass_time(std::chrono::milliseconds{1 + below(60)});
    if (roll < 38) return static_cast<void>(ledger_.decide(below(8) != 0));
    if (roll < 39) return coordinator_.rebalance(reply_to(actor));
    if (roll < 41) {
      actor.client->disconnect();
      actor = {};
      return;
    }
    if (roll < 42) return delete_topic(below(kTopics.size()));
    if (roll < 44) {
      const bool was_slow = session_of(actor).slow;
      return was_slow ? realm.on_recovered(actor.client->id, 0)
                      : realm.on_slow(actor.client->id, policy::Bound::max_events, {});
    }
    listen::Listener* listener = listener_of(actor);
    if (listener == nullptr) return start(actor);
    if (roll < 90) return answer(actor, below(4) != 0);
    provide(actor, *listener, roll);
  }

  void provide(Actor& actor, listen::Listener& listener, std::size_t roll) {
    if (roll < 93) {
      actor.hung = !actor.hung;
    } else if (roll < 95) {
      coordinator_.ready(listener);
    } else if (roll < 97 && !actor.owned.empty()) {
      REQUIRE_FALSE(
          coordinator_.release(listener, actor.owned.extract(actor.owned.begin()).value()));
    } else if (roll == 98) {
      actor.draining = true;
      coordinator_.drain(listener, reply_to(actor));
    } else if (roll == 99) {
      actor.owned.clear();
      coordinator_.stop(listener);
    }
  }

  void enter(Actor& actor) {
    actor.client = &join(R"({"roles": {}})", {"websocket", "test", Serializer::msgpack});
    subscribe(actor, listen::kOnOffer);
    subscribe(actor, listen::kOnRevoke);
  }

  SubscriptionId subscribe(const Actor& actor, std::string_view topic) {
    wamp::Message message = wamp::Subscribe{.request = RequestId{1}, .topic = topic};
    realm.receive(actor.client->id, message);
    actor.client->inbox.pop_front();
    return realm.broker().find(wamp::Match::exact, topic)->id;
  }

  void toggle_subscription(Actor& actor, std::size_t topic) {
    if (const auto held = actor.subscriptions.extract(topic)) {
      wamp::Message message = wamp::Unsubscribe{RequestId{1}, held.mapped()};
      return realm.receive(actor.client->id, message);
    }
    actor.subscriptions[topic] = subscribe(actor, kTopics.at(topic));
    deleted_.erase(topic);
  }

  void delete_topic(std::size_t topic) {
    coordinator_.delete_topic(kTopics.at(topic));
    deleted_.insert(topic);
  }

  void start(Actor& actor) {
    actor.interest = &kInterests.at(below(kInterests.size()));
    actor.group = kGroups.at(below(4) == 0 ? 1 : 0);
    actor.terms = {.standing = actor.interest->match == "exact" && below(2) == 0};
    if (below(2) == 0) actor.terms.heartbeat = kHeartbeat;
    if (below(3) == 0) actor.terms.capacity = 1 + below(2);
    if (actor.terms.standing) deleted_.erase(kTopics.size() - 1);
    actor.draining = false;
    actor.offers.clear();
    auto pattern =
        listen::Pattern::parse(std::string(actor.interest->text), actor.interest->match, {});
    actor.listener = *coordinator_.start(session_of(actor), *pattern, actor.group, actor.terms);
  }

  void answer(Actor& actor, bool accepts) {
    if (actor.offers.empty() || actor.hung) return;
    const auto [id, topic] = actor.offers.front();
    actor.offers.pop_front();
    listen::Allocator& allocator = coordinator_.allocator();
    const auto seat = allocator.find_offer(session_of(actor), id);
    if (!seat) return;
    if (accepts) {
      const realm::Reply reply = reply_to(actor);
      actor.accepts[actor.client->last_request] = topic;
      allocator.accept(**seat, reply);
    } else if (below(2) == 0) {
      allocator.reject_as_busy(**seat, std::nullopt);
    } else {
      allocator.reject_as_unsupported(**seat);
      refused_.emplace(actor.listener, topic);
    }
  }

  void pass_time(Duration time) {
    for (const Actor& actor : actors_) {
      listen::Listener* listener = listener_of(actor);
      if (listener != nullptr && !actor.hung) coordinator_.heartbeat(*listener, std::nullopt);
    }
    clock.advance(time);
  }

  void hear(Actor& actor, const Value& message) {
    if (message[0] == 50) {
      const auto accepted = actor.accepts.extract(message[1].get<std::uint64_t>());
      if (!accepted) return;
      actor.owned.insert(accepted.mapped());
      const std::uint64_t epoch = message[3][0];
      REQUIRE(std::exchange(epochs_[{accepted.mapped(), actor.group}], epoch) < epoch);
      ++ownerships_;
    } else if (message[0] == 36) {
      const Value& notice = message[4][0];
      if (notice.contains("offer")) {
        actor.offers.emplace_back(notice["offer"].get<listen::OfferId>(),
                                  notice["topic"].get<std::string>());
      } else {
        REQUIRE(actor.owned.erase(notice["topic"].get<std::string>()) == 1);
      }
    }
  }

  void listen_to_all() {
    for (Actor& actor : actors_) {
      while (actor.client != nullptr && !actor.client->heard_nothing()) {
        hear(actor, actor.client->next());
      }
    }
    std::set<std::pair<std::string_view, std::string_view>> owned;
    for (const Actor& actor : actors_) {
      REQUIRE(actor.owned.size() <= actor.terms.capacity.value_or(kTopics.size()));
      for (const std::string& topic : actor.owned) {
        const bool has_one_owner = owned.emplace(topic, actor.group).second;
        REQUIRE(has_one_owner);
      }
    }
  }

  // Nobody calls ready(): what was refused as busy, or missed, must come back by itself.
  void come_to_rest() {
    ledger_.at_once = true;
    while (ledger_.decide()) listen_to_all();
    for (Actor& actor : actors_) {
      actor.hung = false;
      if (actor.client != nullptr) realm.on_recovered(actor.client->id, 0);
    }
    for (int round = 0; round < 20; ++round) {
      pass_time(40ms);
      listen_to_all();
      for (Actor& actor : actors_) {
        while (!actor.offers.empty()) {
          answer(actor, true);
          listen_to_all();
        }
      }
    }
  }

  bool has_other_subscriber(const Actor& actor, std::size_t topic) const {
    return std::ranges::any_of(actors_, [&](const Actor& other) {
      return &other != &actor && other.subscriptions.contains(topic);
    });
  }

  void check_at_rest(std::size_t topic, std::string_view group) {
    const std::string name(kTopics.at(topic));
    const Actor* owner = nullptr;
    bool stands = false;
    bool has_taker = false;
    for (const Actor& actor : actors_) {
      if (listener_of(actor) == nullptr) {
        REQUIRE(actor.owned.empty());
        continue;
      }
      REQUIRE_FALSE(actor.draining);
      if (actor.group != group || !actor.interest->covers.at(topic)) continue;
      if (actor.owned.contains(name)) owner = &actor;
      stands = stands || actor.terms.standing;
      has_taker = has_taker || ((actor.terms.standing || has_other_subscriber(actor, topic)) &&
                                actor.terms.capacity != actor.owned.size() &&
                                !refused_.contains({actor.listener, name}));
    }
    INFO(name, " in ", std::string(group));
    if (deleted_.contains(topic)) {
      REQUIRE(owner == nullptr);
    } else if (owner == nullptr) {
      REQUIRE_FALSE(has_taker);
    } else {
      REQUIRE((stands || has_other_subscriber(*owner, topic)));
    }
  }

  std::mt19937 random_;
  SlowLedger ledger_;
  listen::Coordinator coordinator_;
  std::array<Actor, 5> actors_;
  std::map<Place, std::uint64_t> epochs_;
  std::set<std::pair<listen::ListenerId, std::string>> refused_;
  std::set<std::size_t> deleted_;
  int ownerships_ = 0;
};

TEST_CASE("a topic never has two owners in a group, and at rest it has one if it is wanted") {
  constexpr unsigned kSeeds = 1000;
  int ownerships = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    ownerships += Simulation(seed).run();
  }
  CHECK(ownerships > 4 * static_cast<int>(kSeeds));
}

}  // namespace
}  // namespace spillway::test
