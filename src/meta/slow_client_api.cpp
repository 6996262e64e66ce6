#include "meta/slow_client_api.hpp"

#include <algorithm>
#include <memory>
#include <tuple>

#include "meta/session_api.hpp"
#include "meta/vocabulary.hpp"
#include "policy/log.hpp"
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

struct Standing {
  SessionId session;
  std::uint64_t paced;
  BacklogReport report;
};

Value describe(const Standing& standing) {
  const BacklogReport& report = standing.report;
  return {{"session", standing.session},
          {"enqueued", report.enqueued},
          {"sent", report.sent},
          {"queued_events", report.queued_events},
          {"queued_bytes", report.queued_bytes},
          {"spilled_bytes", report.spilled_bytes},
          {"dropped", report.dropped},
          {"oldest_ms", report.oldest.count()},
          {"cause", policy::name_of(report.cause)},
          {"policy", policy::name_of(report.policy)},
          {"paced", standing.paced}};
}

template <class Answer>
void ask_standing(const Session& session, Answer answer) {
  session.peer.report_backlog(
      [answer, id = session.id, paced = session.times_paced](const BacklogReport& report) {
        answer({id, paced, report});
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
  if (session == nullptr) return call.reply.refuse(no_such_session(id));
  ask_standing(*session, [reply = call.reply](const Standing& standing) {
    reply.result(describe(standing));
  });
}

// Keeps the largest backlogs as the answers come in from every thread.
class Ranking {
 public:
  Ranking(const ProcedureCall& call, std::size_t expected)
      : reply_(call.reply), limit_(call.get("limit", kDefaultSlowest)), missing_(expected) {}

  void add(const Standing& standing) {
    standings_.push_back(standing);
    if (--missing_ > 0) return;
    const auto largest = std::span(standings_).first(std::min(limit_, standings_.size()));
    // The id settles ties, so that a list that is asked for again does not shuffle.
    std::ranges::partial_sort(standings_, standings_.begin() + std::ssize(largest), std::greater{},
                              [](const Standing& entry) {
                                return std::tuple(entry.report.queued_bytes, entry.report.dropped,
                                                  entry.session);
                              });
    Value ranked = Value::array();
    for (const Standing& entry : largest) {
      ranked.push_back(describe(entry));
    }
    reply_.result(std::move(ranked));
  }

 private:
  realm::Reply reply_;
  std::size_t limit_;
  std::size_t missing_;
  std::vector<Standing> standings_;
};

void slowest(const ProcedureCall& call) {
  const std::vector<Session*> sessions = call.realm.sessions();
  const auto ranking = std::make_shared<Ranking>(call, sessions.size());
  for (const Session* session : sessions) {
    ask_standing(*session, [ranking](const Standing& standing) { ranking->add(standing); });
  }
}

}  // namespace

SlowClientApi::SlowClientApi(Realm& realm, TellHost tell_host)
    : realm_(realm), tell_host_(std::move(tell_host)) {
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

void SlowClientApi::on_slow(Session& session, policy::Bound limit, const BacklogReport& report) {
  tell(SlowClientEvent::Kind::slow, kOnSlow, session.id,
       {{"policy", policy::name_of(report.policy)},
        {"limit", policy::name_of(limit)},
        {"cause", policy::name_of(report.cause)},
        {"queued_events", report.queued_events},
        {"queued_bytes", report.queued_bytes}});
}

void SlowClientApi::on_recovered(Session& session, std::uint64_t dropped) {
  tell(SlowClientEvent::Kind::recovered, kOnRecovered, session.id, {{"dropped", dropped}});
}

void SlowClientApi::on_evicted(Session& session, policy::Bound reason, std::uint64_t dropped) {
  tell(SlowClientEvent::Kind::evicted, kOnEvicted, session.id,
       {{"reason", policy::name_of(reason)}, {"dropped", dropped}});
}

void SlowClientApi::tell(SlowClientEvent::Kind kind, std::string_view topic, SessionId session,
                         Value details) {
  details["session"] = session;
  spdlog::log(kind == SlowClientEvent::Kind::recovered ? spdlog::level::info : spdlog::level::warn,
              "realm {}: {} {}", realm_.settings().name, topic, details.dump());
  realm_.broker().announce(topic, Value::array({details}));
  if (tell_host_) tell_host_({kind, realm_.settings().name, number(session), std::move(details)});
}

}  // namespace spillway::meta
