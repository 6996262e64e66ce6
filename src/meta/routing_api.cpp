#include "meta/routing_api.hpp"

#include <algorithm>

#include "meta/timestamps.hpp"
#include "meta/vocabulary.hpp"
#include "policy/log.hpp"
#include "wamp/options.hpp"

namespace spillway::meta {
namespace {

using realm::Registration;

// The two APIs have one shape. Each side says what it calls things, and where it keeps them.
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

  static const auto& all(realm::Realm& realm) { return realm.broker().subscriptions(); }
  static const auto& table(realm::Realm& realm) { return realm.broker(); }
  static const auto& members(const realm::Subscription& entry) { return entry.subscribers; }
  static SessionId id_of(const Session* member) { return member->id; }
  static Value particulars(const realm::Subscription& entry) { return {{"uri", entry.pattern}}; }
  static Value match(realm::Realm& realm, const std::string& topic) {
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

  static const auto& all(realm::Realm& realm) { return table(realm).registrations(); }
  static const realm::Registry& table(realm::Realm& realm) { return realm.dealer().registry(); }
  static const auto& members(const Registration& entry) { return entry.callees; }
  static SessionId id_of(const realm::Callee& member) { return member.session->id; }
  static Value particulars(const Registration& entry) {
    return {{"uri", entry.procedure}, {"invoke", name_of(entry.invoke)}};
  }
  static Value match(realm::Realm& realm, const std::string& procedure) {
    const Registration* best = table(realm).best_match(procedure);
    return best == nullptr ? Value() : Value(best->id);
  }
};

template <class Side>
struct Routes {
  static Value describe(const auto& entry) {
    Value details = Side::particulars(entry);
    details["id"] = entry.id;
    details["created"] = to_timestamp(std::chrono::floor<Milliseconds>(entry.created));
    details["match"] = wamp::name_of(entry.match);
    return details;
  }

  static Value member_ids(const auto& entry) {
    Value ids = Value::array();
    for (const auto& member : Side::members(entry)) ids.push_back(Side::id_of(member));
    return ids;
  }

  static void list(const ProcedureCall& call) {
    Value ids{{"exact", Value::array()}, {"prefix", Value::array()}, {"wildcard", Value::array()}};
    for (const auto& [id, entry] : Side::all(call.realm)) {
      ids[std::string(wamp::name_of(entry->match))].push_back(id);
    }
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

  // A handler that answers with what `tell` makes of the entry that the call names.
  template <class Tell>
  static auto about_entry(Tell tell) {
    return [tell](const ProcedureCall& call) {
      const auto id = call.get<typename Side::Id>(Side::kIdName);
      const auto found = Side::all(call.realm).find(id);
      if (found != Side::all(call.realm).end()) return call.reply.result(tell(*found->second));
      call.reply.refuse(
          {Side::kNoSuch, fmt::format("this realm has no {} {}", Side::kIdName, number(id))});
    };
  }

  static void add_to(realm::ProcedureTable& table) {
    using Type = realm::Parameter::Type;
    constexpr auto kScope = realm::Scope::realm;
    const auto id = realm::required(Side::kIdName, Type::count);
    const auto uri = realm::required(Side::kUriName, Type::text);
    table.add({Side::kList, kScope, {}, list});
    table.add({Side::kLookup, kScope, {uri, realm::optional("options", Type::dictionary)}, lookup});
    table.add({Side::kMatch, kScope, {uri}, match});
    table.add({Side::kGet, kScope, {id}, about_entry([](auto& entry) { return describe(entry); })});
    table.add({Side::kListMembers, kScope, {id}, about_entry([](auto& entry) {
                 return member_ids(entry);
               })});
    table.add({Side::kCountMembers, kScope, {id}, about_entry([](auto& entry) {
                 return Side::members(entry).size();
               })});
    for (const auto topic : {Side::kOnCreate, Side::kOnAdd, Side::kOnRemove, Side::kOnDelete}) {
      table.add_topic(topic, kScope);
    }
  }

  static void added(realm::Broker& broker, const Session& session, const auto& entry) {
    if (Side::members(entry).size() == 1) {
      broker.announce_lazily(Side::kOnCreate, [&] { return Value{session.id, describe(entry)}; });
    }
    broker.announce_lazily(Side::kOnAdd, [&] { return Value{session.id, entry.id}; });
  }

  static void removed(realm::Broker& broker, const Session& session, const auto& entry) {
    const auto ids = [&] { return Value{session.id, entry.id}; };
    broker.announce_lazily(Side::kOnRemove, ids);
    if (Side::members(entry).empty()) broker.announce_lazily(Side::kOnDelete, ids);
  }
};

constexpr std::size_t kDefaultTopics = 100;
constexpr std::size_t kMostTopics = 1000;

// Those with the most subscribers, and of equals the oldest. The router's own are left out.
void list_topics(const ProcedureCall& call) {
  const auto part = call.get<std::string>("contains", "");
  const auto limit = std::min(call.get("limit", kDefaultTopics), kMostTopics);
  const auto ranks_higher = [](const realm::Subscription* a, const realm::Subscription* b) {
    return std::pair(a->subscribers.size(), b->id) > std::pair(b->subscribers.size(), a->id);
  };
  std::vector<const realm::Subscription*> found;
  for (const auto& [id, entry] : call.realm.broker().subscriptions()) {
    if (!wamp::is_reserved(entry->pattern) && entry->pattern.find(part) != std::string::npos) {
      found.push_back(entry);
    }
  }
  const auto best = std::span(found).first(std::min(limit, found.size()));
  std::ranges::partial_sort(found, found.begin() + std::ssize(best), ranks_higher);
  Value topics = Value::array();
  for (const realm::Subscription* entry : best) {
    topics.push_back({{"topic", entry->pattern},
                      {"match", wamp::name_of(entry->match)},
                      {"subscription", entry->id},
                      {"subscribers", entry->subscribers.size()}});
  }
  call.reply.result({{"total", found.size()}, {"topics", std::move(topics)}});
}

}  // namespace

RoutingApi::RoutingApi(realm::Realm& realm) : broker_(realm.broker()) {
  Routes<SubscriptionSide>::add_to(realm.procedures());
  Routes<RegistrationSide>::add_to(realm.procedures());
  using Type = realm::Parameter::Type;
  realm.procedures().add(
      {"spillway.topic.list",
       realm::Scope::realm,
       {realm::optional("contains", Type::text), realm::optional("limit", Type::count)},
       list_topics});
  realm.procedures().add_topic(realm::kOnRevoked, realm::Scope::own_session);
  realm.add_observer(*this);
}

void RoutingApi::on_subscribe(Session& session, const realm::Subscription& subscription) {
  Routes<SubscriptionSide>::added(broker_, session, subscription);
}

void RoutingApi::on_unsubscribe(Session& session, const realm::Subscription& subscription) {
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
  broker_.announce_privately(session, realm::kOnRevoked,
                             Value::array({{{"registration", registration.id},
                                            {"procedure", registration.procedure},
                                            {"reason", reason}}}));
}

}  // namespace spillway::meta
