#include "meta/realm_stats.hpp"

#include "listen/listen_events.hpp"
#include "policy/slow_client_policy.hpp"

namespace spillway::meta {
namespace {

// Labels each count with the last component of its URI. The `usual` URIs are reported even at zero,
// because Prometheus misses the increase with which a series first appears.
void add_refusals(const Metrics::Family& family, const realm::Counters::ErrorCounts& refusals,
                  std::initializer_list<std::string_view> usual) {
  const auto last_word = [](std::string_view uri) { return uri.substr(uri.rfind('.') + 1); };
  std::map<std::string_view, std::uint64_t> counts;
  for (const std::string_view uri : usual) counts[last_word(uri)] = 0;
  for (const auto& [uri, count] : refusals) counts[last_word(uri)] += count;
  for (const auto& [reason, count] : counts) family.add(count, {{"reason", reason}});
}

template <class Key>
void add_by(const Metrics::Family& family, std::string_view label,
            const std::map<Key, std::uint64_t>& counts) {
  for (const auto& [key, count] : counts) family.add(count, {{label, policy::name_of(key)}});
}

}  // namespace

RealmStats::RealmStats(realm::Realm& realm, const policy::BacklogTotals& backlogs,
                       const policy::MemoryBudget& memory, const policy::SpillStore* spill)
    : realm_(realm),
      backlogs_(backlogs),
      memory_(memory),
      spill_(spill),
      began_(realm.timers().now()) {
  using policy::LimitKind;
  for (const auto bound :
       {LimitKind::max_events, LimitKind::max_bytes, LimitKind::max_age, LimitKind::memory,
        LimitKind::disk_budget, LimitKind::disk_error, LimitKind::disk_stalled}) {
    evictions_[bound] = 0;
  }
  for (const auto cause : {policy::BacklogCause::burst, policy::BacklogCause::transport})
    times_slow_[cause] = 0;
  for (const auto kind : {Policy::notify, Policy::drop_oldest, Policy::drop_newest,
                          Policy::conflate, Policy::disconnect}) {
    slow_by_policy_[kind] = 0;
  }
  realm.procedures().add(
      {"spillway.realm.stats", realm::Scope::realm, {}, [this](const realm::ProcedureCall& call) {
         call.reply.result(describe());
       }});
  realm.add_observer(*this);
}

void RealmStats::add_metrics(Metrics& metrics) const {
  add_backlog_metrics(metrics);
  const realm::Counters& counters = realm_.message_sender().counters();
  metrics.gauge("spillway_sessions", "Sessions that have joined and not left.")
      .add(joined_ - left_);
  metrics.counter("spillway_sessions_joined_total", "Sessions that have joined.").add(joined_);
  metrics.gauge("spillway_subscriptions", "Topics and patterns that have a subscriber.")
      .add(realm_.broker().subscriptions().size());
  metrics.gauge("spillway_registrations", "Procedures and patterns that have a callee.")
      .add(realm_.dealer().registry().registrations().size());
  metrics.counter("spillway_publications_total", "Publications that were routed.")
      .add(counters.publications);
  metrics.counter("spillway_events_total", "Events that were handed to subscribers' outboxes.")
      .add(counters.events);
  metrics.counter("spillway_calls_total", "Calls, other than to the router's own procedures.")
      .add(counters.calls);
  metrics
      .counter("spillway_rate_limited_seconds_total",
               "Time for which rate limits have kept sessions from being read.")
      .add(std::chrono::duration<double>(counters.rate_limited).count());
  metrics
      .gauge("spillway_state_bytes",
             "What subscriptions, registrations, calls and testaments take of max_state.")
      .add(realm_.state_budget().used());
  metrics.gauge("spillway_retained_bytes", "What retained events take of max_retained.")
      .add(realm_.broker().retained().bytes());
  const realm::RetentionLosses& losses = realm_.broker().retention_losses();
  metrics
      .counter("spillway_retained_dropped_total", "Events that were to be retained, and are not.")
      .add(losses.max_retained, {{"reason", "max_retained"}})
      .add(losses.audiences, {{"reason", "audiences"}});

  namespace error = realm::error;
  add_refusals(metrics.counter("spillway_logins_refused_total", "Logins that ended in ABORT."),
               counters.refused_logins,
               {error::kAuthenticationDenied, error::kAuthenticationFailed,
                error::kNoMatchingAuthMethod, error::kTooManyFailures, error::kUnavailable});
  add_refusals(
      metrics.counter("spillway_publications_refused_total", "Publications that were refused."),
      counters.refused_publications,
      {error::kInvalidUri, error::kNotAuthorized, listen::kNotOwner});
}

void RealmStats::add_backlog_metrics(Metrics& metrics) const {
  metrics.gauge("spillway_backlogs", "Sessions that have a backlog.")
      .add(backlogs_.bursts.load(), {{"cause", "burst"}})
      .add(backlogs_.blocked.load(), {{"cause", "transport"}});
  metrics.gauge("spillway_backlog_events", "Events that wait in backlogs.")
      .add(backlogs_.queued_events.load());
  metrics.gauge("spillway_backlog_bytes", "Bytes that wait in backlogs, once for each recipient.")
      .add(backlogs_.queued_bytes.load());
  metrics
      .gauge("spillway_backlog_spilled_bytes",
             "The part of spillway_backlog_bytes that is on disk.")
      .add(backlogs_.spilled_bytes.load());
  const auto dropped = metrics.counter("spillway_events_dropped_total",
                                       "Events that their recipient will never get.");
  for (std::size_t why = 0; why < policy::kDropReasonNames.size(); ++why) {
    dropped.add(backlogs_.dropped[why].load(), {{"reason", policy::kDropReasonNames[why]}});
  }
  add_by(metrics.gauge("spillway_slow_sessions", "Sessions between on_slow and on_recovered."),
         "policy", slow_by_policy_);
  metrics.gauge("spillway_stalled_sessions", "Sessions that do not answer checkpoints in time.")
      .add(realm_.history().stalled_count());
  add_by(metrics.counter("spillway_slow_episodes_total",
                         "Times that a backlog crossed a limit or began to spill."),
         "cause", times_slow_);
  add_by(metrics.counter("spillway_evictions_total",
                         "Sessions that lost their connection to a backlog."),
         "reason", evictions_);
  metrics
      .counter("spillway_pacings_total",
               "Times that a sender was paused because spilling was behind.")
      .add(realm_.message_sender().counters().throttle_count);
}

Value RealmStats::describe() const {
  const realm::Counters& counters = realm_.message_sender().counters();
  std::uint64_t dropped = 0;
  for (const auto& sum : backlogs_.dropped) dropped += sum.load();
  std::uint64_t evictions = 0;
  for (const auto& [reason, count] : evictions_) evictions += count;
  return {
      {"uptime_ms", (realm_.timers().now() - began_) / std::chrono::milliseconds(1)},
      {"sessions", joined_ - left_},
      {"slow_sessions", slow_.size()},
      {"stalled_sessions", realm_.history().stalled_count()},
      {"parked_sessions", realm_.parked_count()},
      {"publications", counters.publications},
      {"events", counters.events},
      {"calls", counters.calls},
      {"dropped", dropped},
      {"evictions", evictions},
      {"backlogs", {{"burst", backlogs_.bursts.load()}, {"transport", backlogs_.blocked.load()}}},
      {"queued_events", backlogs_.queued_events.load()},
      {"queued_bytes", backlogs_.queued_bytes.load()},
      {"spilled_bytes", backlogs_.spilled_bytes.load()},
      {"memory", {{"used", memory_.used()}, {"budget", memory_.limit()}}},
      {"disk",
       {{"used", spill_ == nullptr ? 0 : spill_->disk_bytes()},
        {"budget", spill_ == nullptr ? 0 : spill_->disk_budget()}}}};
}

void RealmStats::on_join(realm::Session& session) {
  if (!session.remote) ++joined_;
}

void RealmStats::on_leave(realm::Session& session) {
  if (!session.remote) ++left_;
  on_recovered(session, 0);
}

void RealmStats::on_slow(realm::Session& session, policy::LimitKind /*limit*/,
                         const policy::BacklogReport& report) {
  if (session.remote) return;
  ++times_slow_[report.cause];
  if (slow_.emplace(session.id, report.policy).second) ++slow_by_policy_[report.policy];
}

void RealmStats::on_recovered(realm::Session& session, std::uint64_t /*dropped*/) {
  if (const auto entry = slow_.extract(session.id)) --slow_by_policy_[entry.mapped()];
}

void RealmStats::on_evicted(realm::Session& session, policy::LimitKind reason,
                            std::uint64_t /*dropped*/) {
  if (!session.remote) ++evictions_[reason];
}

}  // namespace spillway::meta
