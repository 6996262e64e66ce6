#include "meta/listen_api.hpp"

#include "meta/aliases.hpp"

namespace spillway::meta {
namespace {

using listen::Assignment;
using listen::Coordinator;
using listen::ListenBackend;
using listen::ProviderListener;

constexpr std::uint64_t kMaxDurationMs = Milliseconds{std::chrono::days{1}}.count();

// Each of these checks has sent ERROR if it returns false or null.

bool check_topic(const ProcedureCall& call, const std::string& topic) {
  if (const auto failure = wamp::check_uri(topic, call.realm.uri_rules())) {
    return call.check(false, "bad topic: " + failure->message);
  }
  return call.check(!wamp::is_reserved(topic), "topics under wamp. and spillway. have no provider");
}

template <class T>
T* or_refuse(const ProcedureCall& call, const Expected<T*, realm::WampError>& found) {
  if (found) return *found;
  call.reply.refuse(found.error());
  return nullptr;
}

ProviderListener* listener_in(const Coordinator& coordinator, const ProcedureCall& call) {
  return or_refuse(
      call, coordinator.find_listener(call.caller, call.get<listen::ListenerId>("listener")));
}

Assignment* offer_in(Coordinator& coordinator, const ProcedureCall& call) {
  return or_refuse(
      call, coordinator.allocator().find_offer(call.caller, call.get<listen::OfferId>("offer")));
}

std::optional<Milliseconds> duration_in(const ProcedureCall& call, const char* name) {
  if (!call.has(name)) return std::nullopt;
  return Milliseconds{call.get<Milliseconds::rep>(name)};
}

void start(ListenBackend& backend, const ProcedureCall& call) {
  const wamp::UriRules rules = call.realm.uri_rules();
  const auto group = call.get<std::string>("group", "default");
  if (!call.check(group.size() <= rules.max_length, "group is longer than max_uri_length")) return;
  auto pattern = listen::Pattern::parse(call.get<std::string>("pattern"),
                                        call.get<std::string>("match", "prefix"), rules);
  if (!pattern) return call.reply.refuse(pattern.error());
  backend.start(call, std::move(*pattern), group,
                {.heartbeat = duration_in(call, "heartbeat_ms"),
                 .capacity = call.find<std::size_t>("capacity"),
                 .standing = call.get("standing", false)});
}

void accept(Coordinator& coordinator, const ProcedureCall& call) {
  if (Assignment* assignment = offer_in(coordinator, call))
    coordinator.allocator().accept(*assignment, call.reply);
}

void reject(Coordinator& coordinator, const ProcedureCall& call) {
  const auto reason = call.get<std::string>("reason", "busy");
  const bool is_busy = reason == "busy";
  if (!call.check(is_busy || reason == "unsupported", "reason must be busy or unsupported")) return;
  Assignment* assignment = offer_in(coordinator, call);
  if (assignment == nullptr) return;
  call.reply.done();
  if (is_busy) {
    coordinator.allocator().reject_as_busy(*assignment, duration_in(call, "retry_ms"));
  } else {
    coordinator.allocator().reject_as_unsupported(*assignment);
  }
}

void ready(Coordinator& coordinator, const ProcedureCall& call) {
  ProviderListener* listener = listener_in(coordinator, call);
  if (listener == nullptr) return;
  coordinator.ready(*listener);
  call.reply.done();
}

void heartbeat(Coordinator& coordinator, const ProcedureCall& call) {
  const auto load = call.find<double>("load");
  if (!call.check(!load || (*load >= 0 && *load <= 1), "load must be from 0 to 1")) return;
  ProviderListener* listener = listener_in(coordinator, call);
  if (listener == nullptr) return;
  coordinator.heartbeat(*listener, load);
  call.reply.done();
}

void release(Coordinator& coordinator, const ProcedureCall& call) {
  ProviderListener* listener = listener_in(coordinator, call);
  if (listener == nullptr) return;
  if (const auto refusal = coordinator.release(*listener, call.get<std::string>("topic"))) {
    return call.reply.refuse(*refusal);
  }
  call.reply.done();
}

void stop(Coordinator& coordinator, const ProcedureCall& call) {
  ProviderListener* listener = listener_in(coordinator, call);
  if (listener == nullptr) return;
  if (call.get("drain", false)) return coordinator.drain(*listener, call.reply);
  coordinator.stop(*listener);
  call.reply.done();
}

void rebalance(Coordinator& coordinator, const ProcedureCall& call) {
  coordinator.rebalance(call.reply);
}

void delete_topic(ListenBackend& backend, const ProcedureCall& call) {
  const auto topic = call.get<std::string>("topic");
  if (check_topic(call, topic)) backend.delete_topic(call, topic);
}

void get(ListenBackend& backend, const ProcedureCall& call) {
  const auto name = call.get<std::string>("topic");
  if (!check_topic(call, name)) return;
  Value owners = Value::array();
  for (const listen::Owner& owner : backend.owners_of(name)) {
    owners.push_back({{"group", owner.group},
                      {"session", owner.session},
                      {"listener", owner.listener},
                      {"epoch", owner.epoch}});
  }
  const realm::Subscription* exact = call.realm.broker().find(wamp::Match::exact, name);
  call.reply.result({{"provided", !owners.empty()},
                     {"subscribers", exact == nullptr ? 0 : exact->subscribers.size()},
                     {"owners", owners}});
}

Value describe(const ProviderListener& listener) {
  std::string_view state = listener.is_available() ? "available" : "unavailable";
  if (listener.silent) state = "silent";
  if (listener.stopping) state = "draining";
  return {{"listener", listener.id},
          {"session", listener.session.id},
          {"pattern", listener.pool.pattern.text()},
          {"match", listener.pool.pattern.match_name()},
          {"group", listener.pool.group},
          {"state", state},
          {"topics", listener.owned.size()},
          {"offers", listener.offered.size() + listener.queued.size()},
          {"load", listener.load},
          {"fenced", listener.fenced}};
}

void list(Coordinator& coordinator, const ProcedureCall& call) {
  std::vector<const ProviderListener*> all;
  for (const auto& [session, listeners] : coordinator.listeners_by_session()) {
    for (const auto& [id, listener] : listeners) all.push_back(listener.get());
  }
  std::ranges::sort(all, {}, &ProviderListener::id);
  Value described = Value::array();
  for (const ProviderListener* listener : all) described.push_back(describe(*listener));
  call.reply.result(std::move(described));
}

class LocalListenBackend final : public ListenBackend {
 public:
  explicit LocalListenBackend(Coordinator& coordinator) : coordinator_(coordinator) {}

  void start(const ProcedureCall& call, listen::Pattern pattern, const std::string& group,
             const listen::ListenOptions& options) override {
    const auto id = coordinator_.start(call.caller, std::move(pattern), group, options);
    if (!id) return call.reply.refuse(id.error());
    call.reply.result(*id);
  }

  void delete_topic(const ProcedureCall& call, const std::string& topic) override {
    coordinator_.delete_topic(topic);
    call.reply.done();
  }

  void forward_call(std::string_view /*uri*/, const ProcedureCall& call, Handler handler) override {
    handler(coordinator_, call);
  }

  std::vector<listen::Owner> owners_of(std::string_view name) const override {
    std::vector<listen::Owner> owners;
    if (const listen::Topic* topic = coordinator_.demand_index().find(name)) {
      for (const Assignment& assignment : topic->assignments) {
        if (assignment.owner == nullptr) continue;
        owners.push_back({assignment.group, assignment.owner->session.id, assignment.owner->id,
                          assignment.epoch});
      }
    }
    return owners;
  }

 private:
  Coordinator& coordinator_;
};

}  // namespace

void add_listen_api(realm::ProcedureTable& table, Coordinator& coordinator) {
  add_listen_api(table, std::make_shared<LocalListenBackend>(coordinator));
}

void add_listen_api(realm::ProcedureTable& table, const std::shared_ptr<ListenBackend>& backend) {
  const auto add = [&](std::string_view uri, Scope scope, std::vector<realm::Parameter> parameters,
                       auto* handler) {
    table.add(
        {uri, scope, std::move(parameters), [backend, uri, handler](const ProcedureCall& call) {
           if constexpr (std::is_same_v<decltype(handler), ListenBackend::Handler>) {
             backend->forward_call(uri, call, handler);
           } else {
             handler(*backend, call);
           }
         }});
  };
  const auto listener = required("listener", Type::count);
  const auto offer = required("offer", Type::count);
  const auto topic = required("topic", Type::text);

  add("spillway.listen.start", Scope::realm,
      {required("pattern", Type::text), optional("match", Type::text),
       optional("group", Type::text),
       optional("heartbeat_ms", Type::count).within(1, kMaxDurationMs),
       optional("capacity", Type::count).within(1), optional("standing", Type::flag)},
      start);
  add("spillway.listen.accept", Scope::own_session, {offer}, accept);
  add("spillway.listen.reject", Scope::own_session,
      {offer, optional("reason", Type::text),
       optional("retry_ms", Type::count).within(0, kMaxDurationMs)},
      reject);
  add("spillway.listen.ready", Scope::own_session, {listener}, ready);
  add("spillway.listen.heartbeat", Scope::own_session, {listener, optional("load", Type::number)},
      heartbeat);
  add("spillway.listen.release", Scope::own_session, {listener, topic}, release);
  add("spillway.listen.stop", Scope::own_session, {listener, optional("drain", Type::flag)}, stop);
  add("spillway.listen.rebalance", Scope::realm, {}, rebalance);
  add("spillway.listen.delete", Scope::realm, {topic}, delete_topic);
  add("spillway.listen.get", Scope::realm, {topic}, get);
  add("spillway.listen.list", Scope::realm, {}, list);

  for (const auto uri : {listen::kOnOffer, listen::kOnRevoke, listen::kOnProvider}) {
    table.add_topic(uri, Scope::own_session);
  }
  table.add_topic(listen::kOnOwner, Scope::realm);
}

}  // namespace spillway::meta
