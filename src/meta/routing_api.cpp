#include "meta/routing_api.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "meta/aliases.hpp"
#include "meta/session_api.hpp"
#include "wamp/codec/timestamp.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::meta {
namespace {

using realm::Registration;

// The two APIs share one implementation. These traits supply each one's names and tables.
struct SubscriptionSide {
  using Id = SubscriptionId;
  static constexpr const char* kIdName = "subscription";
  static constexpr const char* kUriName = "topic";
  static constexpr std::string_view kNoSuch = realm::error::kNoSuchSubscription;
  static constexpr std::string_view kList = "wamp.subscription.list";
  static constexpr std::string_view kLookup = "wamp.subscription.lookup";
  static constexpr std::string_view kMatch = "wamp.subscription.match";
  static constexpr std::string_view kGet = "wamp.subscription.get";
  static constexpr std::string_view kListMembers = "wamp.subscription.list_subscribers";
  static constexpr std::string_view kCountMembers = "wamp.subscription.count_subscribers";
  static constexpr std::string_view kOnCreate = "wamp.subscription.on_create";
  static constexpr std::string_view kOnAdd = "wamp.subscription.on_subscribe";
  static constexpr std::string_view kOnRemove = "wamp.subscription.on_unsubscribe";
  static constexpr std::string_view kOnDelete = "wamp.subscription.on_delete";

  static const auto& all(Realm& realm) { return realm.broker().subscriptions(); }
  static const auto& table(Realm& realm) { return realm.broker(); }
  static auto of_session(Realm& realm, const Session& session) {
    return realm.broker().subscriptions_of(session);
  }
  static const auto& members(const realm::Subscription& entry) { return entry.subscribers; }
  static const Session& session_of(const Session* member) { return *member; }
  static Value specific_details(const realm::Subscription& entry) {
    return {{"uri", entry.pattern}};
  }
  static Value match(Realm& realm, const std::string& topic) {
    Value ids;
    realm.broker().index().for_each_match(
        topic, [&](const realm::Subscription& entry) { ids.push_back(entry.id); });
    return ids;
  }
};

struct RegistrationSide {
  using Id = RegistrationId;
  static constexpr const char* kIdName = "registration";
  static constexpr const char* kUriName = "procedure";
  static constexpr std::string_view kNoSuch = realm::error::kNoSuchRegistration;
  static constexpr std::string_view kList = "wamp.registration.list";
  static constexpr std::string_view kLookup = "wamp.registration.lookup";
  static constexpr std::string_view kMatch = "wamp.registration.match";
  static constexpr std::string_view kGet = "wamp.registration.get";
  static constexpr std::string_view kListMembers = "wamp.registration.list_callees";
  static constexpr std::string_view kCountMembers = "wamp.registration.count_callees";
  static constexpr std::string_view kOnCreate = "wamp.registration.on_create";
  static constexpr std::string_view kOnAdd = "wamp.registration.on_register";
  static constexpr std::string_view kOnRemove = "wamp.registration.on_unregister";
  static constexpr std::string_view kOnDelete = "wamp.registration.on_delete";

  static const auto& all(Realm& realm) { return table(realm).registrations(); }
  static const realm::Registry& table(Realm& realm) { return realm.dealer().registry(); }
  static auto of_session(Realm& realm, const Session& session) {
    return table(realm).registrations_of(session);
  }
  static const auto& members(const Registration& entry) { return entry.callees; }
  static const Session& session_of(const realm::Callee& member) { return *member.session; }
  static Value specific_details(const Registration& entry) {
    return {{"uri", entry.procedure}, {"invoke", name_of(entry.invoke)}};
  }
  static Value match(Realm& realm, const std::string& procedure) {
    const Registration* best = table(realm).best_match(procedure);
    return best == nullptr ? Value() : Value(best->id);
  }
};

// Visits the entries of a map by id in slices, and then calls `finish`. An entry that is added or
// removed meanwhile may or may not be visited.
template <class Map, class State>
void scan_in_slices(const ProcedureCall& call, const Map& entries, State state, const auto& visit,
                    auto finish) {
  constexpr int kEntriesPerStep = 128;
  constexpr WorkUnits kStepCost = 8;
  call.realm.tasks().run(
      call.caller, [=, &entries, next = typename Map::key_type{}](WorkUnits& budget) mutable {
        auto at = entries.lower_bound(next);
        for (int left = kEntriesPerStep; left > 0 && at != entries.end(); --left) {
          visit(state, *at++->second);
        }
        budget -= kStepCost;
        if (at == entries.end()) {
          finish(state);
          return false;
        }
        next = at->first;
        return true;
      });
}

template <class Side>
struct Routes {
  static Value describe(const auto& entry) {
    Value details = Side::specific_details(entry);
    details["id"] = entry.id;
    details["created"] = wamp::to_iso8601_ms(std::chrono::floor<Milliseconds>(entry.created));
    details["match"] = wamp::name_of(entry.match);
    return details;
  }

  static void list(const ProcedureCall& call) {
    Value ids{{"exact", Value::array()}, {"prefix", Value::array()}, {"wildcard", Value::array()}};
    const auto add = [](Value& lists, const auto& entry) {
      lists[wamp::name_of(entry.match)].push_back(entry.id);
    };
    if (!call.has("session")) {
      return scan_in_slices(call, Side::all(call.realm), std::move(ids), add,
                            [reply = call.reply](Value& lists) { reply.result(std::move(lists)); });
    }
    const auto id = call.get<SessionId>("session");
    const Session* session = call.realm.find(id);
    if (session == nullptr) return call.reply.refuse(no_such_session(id));
    for (const auto* entry : Side::of_session(call.realm, *session)) add(ids, *entry);
    call.reply.result(std::move(ids));
  }

  static void lookup(const ProcedureCall& call) {
    const auto match = wamp::match_of(call.get("options", Value()));
    if (!match) return call.reply.refuse({realm::error::kInvalidArgument, match.error().message});
    const auto* entry = Side::table(call.realm).find(*match, call.get<std::string>(Side::kUriName));
    call.reply.result(entry == nullptr ? Value() : Value(entry->id));
  }

  static void match(const ProcedureCall& call) {
    call.reply.result(Side::match(call.realm, call.get<std::string>(Side::kUriName)));
  }

  // Sends ERROR and returns null if the call names no entry.
  static const auto* entry_in(const ProcedureCall& call) {
    const auto id = call.get<typename Side::Id>(Side::kIdName);
    const auto found = Side::all(call.realm).find(id);
    const auto* entry = found == Side::all(call.realm).end() ? nullptr : found->second;
    if (entry == nullptr) {
      call.reply.refuse(
          {Side::kNoSuch, fmt::format("this realm has no {} {}", Side::kIdName, number(id))});
    }
    return entry;
  }

  static void get(const ProcedureCall& call) {
    if (const auto* entry = entry_in(call)) call.reply.result(describe(*entry));
  }

  static std::vector<SessionId> sessions_of(const auto& entry) {
    std::vector<SessionId> ids;
    for (const auto& member : Side::members(entry)) {
      if (const Session& session = Side::session_of(member); !session.parked)
        ids.push_back(session.id);
    }
    return ids;
  }

  static void list_members(const ProcedureCall& call) {
    if (const auto* entry = entry_in(call)) call.reply.result(sessions_of(*entry));
  }

  static void count_members(const ProcedureCall& call) {
    if (const auto* entry = entry_in(call)) call.reply.result(sessions_of(*entry).size());
  }

  static void add_to(realm::ProcedureTable& table) {
    const auto id = required(Side::kIdName, Type::count);
    const auto uri = required(Side::kUriName, Type::text);
    table.add({Side::kList, Scope::realm, {optional("session", Type::count)}, list});
    table.add({Side::kLookup, Scope::realm, {uri, optional("options", Type::dictionary)}, lookup});
    table.add({Side::kMatch, Scope::realm, {uri}, match});
    table.add({Side::kGet, Scope::realm, {id}, get});
    table.add({Side::kListMembers, Scope::realm, {id}, list_members});
    table.add({Side::kCountMembers, Scope::realm, {id}, count_members});
    for (const auto topic : {Side::kOnCreate, Side::kOnAdd, Side::kOnRemove, Side::kOnDelete}) {
      table.add_topic(topic, Scope::realm);
    }
  }

  static void added(realm::Broker& broker, const Session& session, const auto& entry) {
    if (Side::members(entry).size() == 1) {
      broker.publish_meta_lazily(Side::kOnCreate, [&] {
        return Value{session.id, describe(entry)};
      });
    }
    if (session.parked) return;
    broker.publish_meta_lazily(Side::kOnAdd, [&] { return Value{session.id, entry.id}; });
  }

  static void removed(realm::Broker& broker, const Session& session, const auto& entry) {
    const auto ids = [&] { return Value{session.id, entry.id}; };
    if (!session.parked) broker.publish_meta_lazily(Side::kOnRemove, ids);
    if (Side::members(entry).empty()) broker.publish_meta_lazily(Side::kOnDelete, ids);
  }
};

constexpr std::size_t kDefaultTopics = 100;
constexpr std::size_t kMaxTopics = 1000;

// The topics with the most subscribers, oldest first in a tie. Those that were asked for by their
// whole name come before all others.
class TopTopics {
 public:
  explicit TopTopics(std::size_t limit) : limit_(limit) {}

  void add(const realm::Subscription& entry, bool is_named) {
    ++total_;
    const Rank rank{!is_named, -std::ssize(entry.subscribers), entry.id};
    if (best_.size() == limit_ && (limit_ == 0 || rank > best_.rbegin()->first)) return;
    best_.try_emplace(rank, entry.pattern, entry.match);
    if (best_.size() > limit_) best_.erase(std::prev(best_.end()));
  }

  Value describe() const {
    Value topics = Value::array();
    for (const auto& [rank, topic] : best_) {
      topics.push_back({{"topic", topic.first},
                        {"match", wamp::name_of(topic.second)},
                        {"subscription", rank.id},
                        {"subscribers", -rank.minus_subscribers}});
    }
    return {{"total", total_}, {"topics", std::move(topics)}};
  }

 private:
  struct Rank {
    bool is_unnamed;
    std::ptrdiff_t minus_subscribers;
    SubscriptionId id;

    // NOLINTNEXTLINE(modernize-use-nullptr): it sees the 0 that the comparison is made with.
    auto operator<=>(const Rank&) const = default;
  };

  std::size_t limit_;
  std::size_t total_ = 0;
  std::map<Rank, std::pair<std::string, wamp::Match>> best_;
};

// Excludes the router's own topics.
void list_topics(const ProcedureCall& call) {
  scan_in_slices(
      call, call.realm.broker().subscriptions(),
      TopTopics(std::min(call.get("limit", kDefaultTopics), kMaxTopics)),
      [part = call.get<std::string>("contains", "")](TopTopics& top,
                                                     const realm::Subscription& entry) {
        if (!wamp::is_reserved(entry.pattern) && entry.pattern.find(part) != std::string::npos) {
          top.add(entry, !part.empty() && entry.pattern == part);
        }
      },
      [reply = call.reply](const TopTopics& top) { reply.result(top.describe()); });
}

}  // namespace

RoutingApi::RoutingApi(Realm& realm) : broker_(realm.broker()) {
  Routes<SubscriptionSide>::add_to(realm.procedures());
  Routes<RegistrationSide>::add_to(realm.procedures());
  realm.procedures().add({"spillway.topic.list",
                          Scope::realm,
                          {optional("contains", Type::text), optional("limit", Type::count)},
                          list_topics});
  realm.procedures().add_topic(realm::kOnRevoked, Scope::own_session);
  realm.add_observer(*this);
}

// The router's own topics are left out, so that a monitor's events are not about itself.
void RoutingApi::on_subscribe(Session& session, const realm::Subscription& subscription) {
  if (wamp::is_reserved(subscription.pattern)) return;
  Routes<SubscriptionSide>::added(broker_, session, subscription);
}

void RoutingApi::on_unsubscribe(Session& session, const realm::Subscription& subscription) {
  if (wamp::is_reserved(subscription.pattern)) return;
  Routes<SubscriptionSide>::removed(broker_, session, subscription);
}

void RoutingApi::on_register(Session& session, const Registration& registration) {
  Routes<RegistrationSide>::added(broker_, session, registration);
}

void RoutingApi::on_unregister(Session& session, const Registration& registration) {
  Routes<RegistrationSide>::removed(broker_, session, registration);
}

void RoutingApi::on_revoke(Session& session, const Registration& registration,
                           std::string_view reason) {
  broker_.publish_meta_to(session, realm::kOnRevoked,
                          Value::array({{{"registration", registration.id},
                                         {"procedure", registration.procedure},
                                         {"reason", reason}}}));
}

}  // namespace spillway::meta
