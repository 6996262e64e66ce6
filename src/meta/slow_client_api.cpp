#include "meta/slow_client_api.hpp"

#include <algorithm>
#include <memory>
#include <tuple>

#include "base/log.hpp"
#include "meta/aliases.hpp"
#include "meta/session_api.hpp"
#include "policy/slow_client_policy.hpp"
#include "realm/welcome.hpp"

namespace spillway::meta {
namespace {

using policy::BacklogReport;

constexpr std::string_view kBacklog = "spillway.session.backlog";
constexpr std::string_view kOnSlow = "spillway.session.on_slow";
constexpr std::string_view kOnRecovered = "spillway.session.on_recovered";
constexpr std::string_view kOnEvicted = "spillway.session.on_evicted";
constexpr std::size_t kDefaultSlowest = 10;

struct SessionBacklog {
  SessionId session;
  std::uint64_t times_throttled;
  Duration rate_limited;
  BacklogReport report;
};

Value describe(const SessionBacklog& backlog) {
  const BacklogReport& report = backlog.report;
  return {{"session", backlog.session},
          {"enqueued", report.enqueued},
          {"sent", report.sent},
          {"queued_events", report.queued_events},
          {"queued_bytes", report.queued_bytes},
          {"spilled_bytes", report.spilled_bytes},
          {"dropped", report.dropped},
          {"oldest_ms", report.oldest.count()},
          {"cause", policy::name_of(report.cause)},
          {"policy", policy::name_of(report.policy)},
          {"paced", backlog.times_throttled},
          {"rate_limited_ms",
           std::chrono::ceil<std::chrono::milliseconds>(backlog.rate_limited).count()}};
}

template <class OnBacklog>
void request_backlog(const Session& session, OnBacklog callback) {
  session.report_backlog([callback, id = session.id, times_throttled = session.times_throttled,
                          rate_limited = session.rate_limited](const BacklogReport& report) {
    callback({id, times_throttled, rate_limited, report});
  });
}

void set_policy(const ProcedureCall& call) {
  const auto chosen = realm::choose_policy(call.caller, call.arguments, call.realm.settings());
  if (!chosen) return call.reply.refuse(chosen.error());
  call.reply.result(policy::to_value(*chosen));
}

void backlog(const ProcedureCall& call) {
  const auto id = call.get("session", call.caller.id);
  if (id != call.caller.id && !call.caller.may(realm::Action::call, kBacklog)) {
    return call.reply.refuse(
        {realm::error::kNotAuthorized, "this session may ask only for its own backlog"});
  }
  const Session* session = call.realm.find(id);
  if (session == nullptr || session->parked) return call.reply.refuse(no_such_session(id));
  request_backlog(*session, [reply = call.reply](const SessionBacklog& entry) {
    reply.result(describe(entry));
  });
}

// Collects the backlog reports from every thread, then replies with the largest.
class Ranking {
 public:
  Ranking(const ProcedureCall& call, std::size_t expected)
      : reply_(call.reply), limit_(call.get("limit", kDefaultSlowest)), missing_(expected) {}

  void add(const SessionBacklog& backlog) {
    backlogs_.push_back(backlog);
    if (--missing_ > 0) return;
    const auto largest = std::span(backlogs_).first(std::min(limit_, backlogs_.size()));
    // The id breaks ties, so that the order is stable between calls.
    std::ranges::partial_sort(backlogs_, backlogs_.begin() + std::ssize(largest), std::greater{},
                              [](const SessionBacklog& entry) {
                                return std::tuple(entry.report.queued_bytes, entry.report.dropped,
                                                  entry.session);
                              });
    Value ranked = Value::array();
    for (const SessionBacklog& entry : largest) {
      ranked.push_back(describe(entry));
    }
    reply_.result(std::move(ranked));
  }

 private:
  realm::Reply reply_;
  std::size_t limit_;
  std::size_t missing_;
  std::vector<SessionBacklog> backlogs_;
};

void slowest(const ProcedureCall& call) {
  const std::vector<Session*> sessions = call.realm.sessions();
  const auto ranking = std::make_shared<Ranking>(call, sessions.size());
  for (const Session* session : sessions) {
    request_backlog(*session, [ranking](const SessionBacklog& backlog) { ranking->add(backlog); });
  }
}

}  // namespace

SlowClientApi::SlowClientApi(Realm& realm, NotifyHost notify_host)
    : realm_(realm), notify_host_(std::move(notify_host)) {
  realm::ProcedureTable& table = realm.procedures();
  table.add({"spillway.session.set_policy",
             Scope::own_session,
             {required("policy", Type::text), optional("max_events", Type::count),
              optional("max_bytes", Type::count), optional("max_age_ms", Type::count)},
             set_policy});
  table.add({kBacklog, Scope::own_session_by_default, {optional("session", Type::count)}, backlog});
  table.add({"spillway.session.slowest", Scope::realm, {optional("limit", Type::count)}, slowest});
  table.add_topic(realm::kOnGap, Scope::own_session);
  for (const auto topic : {kOnSlow, kOnRecovered, kOnEvicted}) table.add_topic(topic, Scope::realm);
  realm.add_observer(*this);
}

void SlowClientApi::on_slow(Session& session, policy::LimitKind limit,
                            const BacklogReport& report) {
  notify(SlowClientEvent::Kind::slow, kOnSlow, session.id,
         {{"policy", policy::name_of(report.policy)},
          {"limit", policy::name_of(limit)},
          {"cause", policy::name_of(report.cause)},
          {"queued_events", report.queued_events},
          {"queued_bytes", report.queued_bytes}});
}

void SlowClientApi::on_recovered(Session& session, std::uint64_t dropped) {
  notify(SlowClientEvent::Kind::recovered, kOnRecovered, session.id, {{"dropped", dropped}});
}

void SlowClientApi::on_evicted(Session& session, policy::LimitKind reason, std::uint64_t dropped) {
  notify(SlowClientEvent::Kind::evicted, kOnEvicted, session.id,
         {{"reason", policy::name_of(reason)}, {"dropped", dropped}});
}

void SlowClientApi::notify(SlowClientEvent::Kind kind, std::string_view topic, SessionId session,
                           Value details) {
  details["session"] = session;
  spdlog::log(kind == SlowClientEvent::Kind::recovered ? spdlog::level::info : spdlog::level::warn,
              "realm {}: {} {}", realm_.settings().name, topic, details.dump());
  realm_.broker().publish_meta(topic, Value::array({details}));
  if (notify_host_)
    notify_host_({kind, realm_.settings().name, number(session), std::move(details)});
}

}  // namespace spillway::meta
