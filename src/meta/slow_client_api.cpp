#include "meta/slow_client_api.hpp"

#include <algorithm>
#include <memory>
#include <tuple>

#include "base/log.hpp"
#include "meta/aliases.hpp"
#include "meta/history_api.hpp"
#include "meta/session_api.hpp"
#include "meta/session_filter.hpp"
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
  BacklogReport report;
  bool is_named = false;  // the caller asked for its whole authid
};

Value describe(const SessionBacklog& backlog) {
  const BacklogReport& report = backlog.report;
  const auto& unconfirmed = report.unconfirmed;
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
          {"paced", report.times_throttled},
          {"rate_limited_ms", report.rate_limited.count()},
          {"throttled", report.is_rate_limited},
          {"unconfirmed", unconfirmed ? Value(unconfirmed->events) : Value()},
          {"unconfirmed_ms", unconfirmed ? Value(unconfirmed->age.count()) : Value()},
          {"stalled", report.is_stalled},
          {"received", report.received.messages},
          {"received_bytes", report.received.bytes},
          {"received_per_s", report.received.per_second}};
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
  session->report_backlog([reply = call.reply, id](const BacklogReport& report) {
    reply.result(describe({id, report}));
  });
}

// The highest comes first. The id breaks ties, so that the order is stable between calls.
using BacklogRank = std::tuple<bool, std::uint64_t, std::uint64_t, std::uint64_t, SessionId>;

BacklogRank by_backlog(const SessionBacklog& entry) {
  const BacklogReport& report = entry.report;
  const auto stalled_for =
      report.is_stalled && report.unconfirmed ? report.unconfirmed->age.count() : 0;
  return {entry.is_named, report.queued_bytes, stalled_for, report.dropped, entry.session};
}

BacklogRank by_received(const SessionBacklog& entry) {
  const BacklogReport& report = entry.report;
  return {entry.is_named, report.is_rate_limited, report.received.per_second,
          report.received.messages, entry.session};
}

// Collects the backlog reports from every thread, then replies with the highest.
class Ranking {
 public:
  using Order = BacklogRank (*)(const SessionBacklog&);

  Ranking(const ProcedureCall& call, Order order, std::size_t expected)
      : reply_(call.reply),
        order_(order),
        limit_(call.get("limit", kDefaultSlowest)),
        missing_(expected) {}

  void add(const SessionBacklog& backlog) {
    backlogs_.push_back(backlog);
    if (--missing_ > 0) return;
    const auto largest = std::span(backlogs_).first(std::min(limit_, backlogs_.size()));
    std::ranges::partial_sort(backlogs_, backlogs_.begin() + std::ssize(largest), std::greater{},
                              order_);
    Value ranked = Value::array();
    for (const SessionBacklog& entry : largest) {
      ranked.push_back(describe(entry));
    }
    reply_.result(std::move(ranked));
  }

 private:
  realm::Reply reply_;
  Order order_;
  std::size_t limit_;
  std::size_t missing_;
  std::vector<SessionBacklog> backlogs_;
};

void slowest(const ProcedureCall& call) {
  const auto by = call.get<std::string>("by", "backlog");
  if (!call.check(by == "backlog" || by == "received",
                  R"(by must be "backlog" or "received", not )" + quote(by))) {
    return;
  }
  const auto filter = SessionFilter::of(call);
  if (!filter) return;
  std::vector<Session*> sessions = call.realm.sessions();
  std::erase_if(sessions, [&](const Session* session) {
    return !filter->matches(session->id, session->identity.authid, session->peer.info().address);
  });
  if (sessions.empty()) return call.reply.result(Value::array());
  const auto ranking =
      std::make_shared<Ranking>(call, by == "backlog" ? by_backlog : by_received, sessions.size());
  for (const Session* session : sessions) {
    session->report_backlog(
        [ranking, id = session->id,
         is_named = filter->names(session->identity.authid)](const BacklogReport& report) {
          ranking->add({id, report, is_named});
        });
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
  table.add({"spillway.session.slowest",
             Scope::realm,
             {optional("limit", Type::count), optional("contains", Type::text),
              optional("by", Type::text)},
             slowest});
  add_history_api(table);
  table.add_topic(realm::kOnGap, Scope::own_session);
  for (const auto topic : {kOnSlow, kOnRecovered, kOnEvicted}) table.add_topic(topic, Scope::realm);
  realm.add_observer(*this);
}

void SlowClientApi::on_slow(Session& session, policy::LimitKind limit,
                            const BacklogReport& report) {
  realm_.log().warn(session, "is slow: {} (policy: {}, cause: {}, queued events: {}, bytes: {})",
                    policy::name_of(limit), policy::name_of(report.policy),
                    policy::name_of(report.cause), report.queued_events, report.queued_bytes);
  notify(SlowClientEvent::Kind::slow, kOnSlow, session.id,
         {{"policy", policy::name_of(report.policy)},
          {"limit", policy::name_of(limit)},
          {"cause", policy::name_of(report.cause)},
          {"queued_events", report.queued_events},
          {"queued_bytes", report.queued_bytes}});
}

void SlowClientApi::on_recovered(Session& session, std::uint64_t dropped) {
  realm_.log().info(session, "has recovered, with {} events dropped", dropped);
  notify(SlowClientEvent::Kind::recovered, kOnRecovered, session.id, {{"dropped", dropped}});
}

void SlowClientApi::on_evicted(Session& session, policy::LimitKind reason, std::uint64_t dropped) {
  realm_.log().warn(session, "is evicted, with {} events dropped: {}", dropped,
                    policy::name_of(reason));
  notify(SlowClientEvent::Kind::evicted, kOnEvicted, session.id,
         {{"reason", policy::name_of(reason)}, {"dropped", dropped}});
}

void SlowClientApi::notify(SlowClientEvent::Kind kind, std::string_view topic, SessionId session,
                           Value details) {
  details["session"] = session;
  realm_.broker().publish_meta(topic, Value::array({details}));
  if (notify_host_)
    notify_host_({kind, realm_.settings().name, number(session), std::move(details)});
}

}  // namespace spillway::meta
