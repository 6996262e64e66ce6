// Providers and consumers act in a random order. Each provider tracks what it owns only from the
// messages that it receives.
#include <map>
#include <random>
#include <set>

#include "listen/coordinator.hpp"
#include "listen/manual_arbiter.hpp"
#include "support/realm_fixture.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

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

using TopicAndGroup = std::pair<std::string, std::string>;  // a topic and a group

// A session with at most one listener at a time.
struct Actor {
  FakeClient* client = nullptr;
  std::map<std::size_t, SubscriptionId> subscriptions;
  listen::ListenerId listener{};
  const Interest* interest = nullptr;
  std::string group;
  listen::ListenOptions options;
  bool hung = false;
  bool draining = false;
  std::deque<std::pair<listen::OfferId, std::string>> offers;
  std::map<std::uint64_t, std::string> accepts;  // by request
  std::set<std::string> owned;
};

class Simulation : RealmFixture {
 public:
  explicit Simulation(unsigned seed)
      : random_(seed),
        coordinator_(realm,
                     {.offer_timeout = 100ms,
                      .rediscover = 200ms,
                      .linger = seed % 3 == 0 ? 50ms : 0ms,
                      .max_offers = 1 + seed % 4},
                     listen::make_scheduler(static_cast<listen::SchedulerKind>(seed % 5), seed),
                     arbiter_) {
    arbiter_.at_once = seed % 2 == 0;
  }

  // Returns the number of ownerships granted.
  int run() {
    for (int step = 0; step < 100; ++step) {
      act(actors_.at(below(actors_.size())));
      receive_all();
    }
    come_to_rest();
    for (std::size_t topic = 0; topic < kTopics.size(); ++topic) {
      for (const auto group : kGroups) check_at_rest(topic, group);
    }
    for (const Actor& actor : actors_) {
      if (actor.client != nullptr) actor.client->disconnect();
    }
    while (arbiter_.decide()) continue;
    clock.advance(1ms);
    REQUIRE(coordinator_.demand_index().size() == 0);
    return ownerships_;
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  realm::Session& session_of(const Actor& actor) { return *realm.find(actor.client->id); }
  realm::Reply reply_to(const Actor& actor) {
    return {realm, actor.client->id, RequestId{++actor.client->last_request}};
  }
  listen::ProviderListener* listener_of(const Actor& actor) {
    if (actor.client == nullptr) return nullptr;
    const auto found = coordinator_.find_listener(session_of(actor), actor.listener);
    return found ? *found : nullptr;
  }

  void act(Actor& actor) {
    if (actor.client == nullptr) enter(actor);
    const std::size_t roll = below(100);
    if (roll < 15) return toggle_subscription(actor, below(kTopics.size()));
    if (roll < 30) return pass_time(std::chrono::milliseconds{1 + below(60)});
    if (roll < 38) return static_cast<void>(arbiter_.decide(below(8) != 0));
    if (roll < 39) return coordinator_.rebalance(reply_to(actor));
    if (roll < 41) {
      actor.client->disconnect();
      actor = {};
      return;
    }
    if (roll < 42) return delete_topic(below(kTopics.size()));
    if (roll < 44) {
      const bool was_slow = session_of(actor).is_slow();
      return was_slow ? realm.on_recovered(actor.client->id, 0)
                      : realm.on_slow(actor.client->id, policy::LimitKind::max_events, {});
    }
    listen::ProviderListener* listener = listener_of(actor);
    if (listener == nullptr) return start(actor);
    if (roll < 90) return respond_to_offer(actor, below(4) != 0);
    provide(actor, *listener, roll);
  }

  void provide(Actor& actor, listen::ProviderListener& listener, std::size_t roll) {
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
    actor.options = {.standing = actor.interest->match == "exact" && below(2) == 0};
    if (below(2) == 0) actor.options.heartbeat = kHeartbeat;
    if (below(3) == 0) actor.options.capacity = 1 + below(2);
    if (actor.options.standing) deleted_.erase(kTopics.size() - 1);
    actor.draining = false;
    actor.offers.clear();
    auto pattern =
        listen::Pattern::parse(std::string(actor.interest->text), actor.interest->match, {});
    actor.listener = *coordinator_.start(session_of(actor), *pattern, actor.group, actor.options);
  }

  void respond_to_offer(Actor& actor, bool accepts) {
    if (actor.offers.empty() || actor.hung) return;
    const auto [id, topic] = actor.offers.front();
    actor.offers.pop_front();
    listen::TopicAllocator& allocator = coordinator_.allocator();
    const auto assignment = allocator.find_offer(session_of(actor), id);
    if (!assignment) return;
    if (accepts) {
      const realm::Reply reply = reply_to(actor);
      actor.accepts[actor.client->last_request] = topic;
      allocator.accept(**assignment, reply);
    } else if (below(2) == 0) {
      allocator.reject_as_busy(**assignment, std::nullopt);
    } else {
      allocator.reject_as_unsupported(**assignment);
      refused_.emplace(actor.listener, topic);
    }
  }

  void pass_time(Duration time) {
    for (const Actor& actor : actors_) {
      listen::ProviderListener* listener = listener_of(actor);
      if (listener != nullptr && !actor.hung) coordinator_.heartbeat(*listener, std::nullopt);
    }
    clock.advance(time);
  }

  void on_message(Actor& actor, const Value& message) {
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

  void receive_all() {
    for (Actor& actor : actors_) {
      while (actor.client != nullptr && !actor.client->received_nothing()) {
        on_message(actor, actor.client->next());
      }
    }
    std::set<std::pair<std::string_view, std::string_view>> owned;
    for (const Actor& actor : actors_) {
      REQUIRE(actor.owned.size() <= actor.options.capacity.value_or(kTopics.size()));
      for (const std::string& topic : actor.owned) {
        const bool has_one_owner = owned.emplace(topic, actor.group).second;
        REQUIRE(has_one_owner);
      }
    }
  }

  // No listener calls ready(), so offers that were rejected as busy or timed out must be retried
  // automatically.
  void come_to_rest() {
    arbiter_.at_once = true;
    while (arbiter_.decide()) receive_all();
    for (Actor& actor : actors_) {
      actor.hung = false;
      if (actor.client != nullptr) realm.on_recovered(actor.client->id, 0);
    }
    for (int round = 0; round < 20; ++round) {
      pass_time(40ms);
      receive_all();
      for (Actor& actor : actors_) {
        while (!actor.offers.empty()) {
          respond_to_offer(actor, true);
          receive_all();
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
      stands = stands || actor.options.standing;
      has_taker = has_taker || ((actor.options.standing || has_other_subscriber(actor, topic)) &&
                                actor.options.capacity != actor.owned.size() &&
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
  ManualArbiter arbiter_;
  listen::Coordinator coordinator_;
  std::array<Actor, 5> actors_;
  std::map<TopicAndGroup, std::uint64_t> epochs_;
  std::set<std::pair<listen::ListenerId, std::string>> refused_;
  std::set<std::size_t> deleted_;
  int ownerships_ = 0;
};

TEST_CASE("a topic never has two owners in a group, and a wanted topic ends up with one") {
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
