#include "cluster/sessions/remote_sessions.hpp"

#include "base/log.hpp"

namespace spillway::cluster {

using realm::Session;

RemoteSessions::RemoteSessions(const Environment& environment, Membership& membership,
                               PeerLinks& links)
    : realm_(environment.realm),
      links_(links),
      proxies_(environment.realm, *this),
      fail_requests_(environment, [this] {
        for (const auto& callback : std::exchange(failed_requests_, {})) callback({});
      }) {
  membership.add_observer(*this);
  links.add_observer(*this);
  links.handle(LinkMessage::kill,
               [this](PeerLink& /*link*/, wire::Reader& fields) { on_kill(fields); });
  links.handle(LinkMessage::backlog_request,
               std::bind_front(&RemoteSessions::on_backlog_request, this));
  links.handle(LinkMessage::backlog_report,
               std::bind_front(&RemoteSessions::on_backlog_report, this));
}

void RemoteSessions::on_added(const Record& record) {
  if (const auto* stored = std::get_if<SessionRecord>(&record)) {
    const PeerLink* link = links_.find(stored->member);
    Session* session = link == nullptr ? nullptr : proxies_.add(*stored);
    if (session != nullptr) session->unreachable = link->health() == PeerLink::Health::unreachable;
  } else if (const auto* subscribed = std::get_if<SubscriptionRecord>(&record)) {
    if (Session* session = proxies_.find(subscribed->session)) {
      realm_.broker().subscribe_without_reply(*session, subscribed->match, subscribed->pattern);
    }
  } else if (const auto* callee = std::get_if<RegistrationRecord>(&record)) {
    add_callee(*callee);
  }
}

void RemoteSessions::add_callee(const RegistrationRecord& callee) {
  realm::Registry& registry = realm_.dealer().registry();
  Session* session = realm_.find(callee.session);
  if (session == nullptr) return;
  // Every node orders the callees as the log does, so that `first` and `last` agree.
  if (!session->remote) return registry.move_to_end(*session, callee.match, callee.procedure);

  // A conflicting registration was made locally while the log was unreachable, and loses.
  for (;;) {
    const realm::Registration* rival = registry.find(callee.match, callee.procedure);
    if (rival == nullptr || callee.terms.can_share(rival->invoke)) break;
    Session& loser = *rival->callees.front().session;
    realm_.log().warn(loser, "loses {}, which was registered on another node first",
                      quote(callee.procedure));
    registry.revoke(loser, rival->id, realm::error::kProcedureExists);
  }
  registry.add_remote(*session, callee.match, callee.procedure, callee.terms);
}

void RemoteSessions::on_removed(const Record& record, Removal removal) {
  if (const auto* stored = std::get_if<SessionRecord>(&record)) {
    const Session* session = proxies_.find(stored->session);
    if (session == nullptr) return;
    if (realm_.dealer().has_pending_invocations(*session)) {
      departed_.insert(session->id);
    } else {
      proxies_.remove(session->id);
    }
  } else if (const auto* subscribed = std::get_if<SubscriptionRecord>(&record)) {
    if (Session* session = proxies_.find(subscribed->session)) {
      realm_.broker().unsubscribe_without_reply(*session, subscribed->match, subscribed->pattern);
    }
  } else if (const auto* callee = std::get_if<RegistrationRecord>(&record)) {
    remove_callee(*callee, removal);
  }
}

void RemoteSessions::remove_callee(const RegistrationRecord& callee, Removal removal) {
  realm::Registry& registry = realm_.dealer().registry();
  Session* session = realm_.find(callee.session);
  if (session == nullptr) return;
  if (session->remote) return registry.remove_remote(*session, callee.match, callee.procedure);
  const realm::Registration* registration = registry.find(callee.match, callee.procedure);
  if (removal.why == kReregistered && registration != nullptr) {
    registry.revoke(*session, registration->id, realm::kUnregistered);
  }
}

void RemoteSessions::on_updated(const SessionRecord& session_record) {
  if (Session* session = proxies_.find(session_record.session)) {
    session->authextra = wire::unpack(session_record.authextra);
    session->used_claims = wire::unpack(session_record.claims);
    realm_.update_remote(*session, session_record.present_identity());
  }
}

void RemoteSessions::remove_departed() {
  std::erase_if(departed_, [this](SessionId id) {
    if (realm_.dealer().has_pending_invocations(*proxies_.find(id))) return false;
    proxies_.remove(id);
    return true;
  });
}

void RemoteSessions::on_link_broken(PeerLink& link, PeerLinks::Break /*how*/) {
  const realm::WampError refusal{realm::error::kClusterUnavailable,
                                 "the link to the callee's node, " + link.node() + ", has failed"};
  for (const Session* session : proxies_.of(link.member())) {
    realm_.dealer().fail_invocations(*session, refusal);
  }
  remove_departed();
  for (const auto& [id, callback] : std::exchange(backlog_requests_[link.member()], {}))
    callback({});
  backlog_requests_.erase(link.member());
}

void RemoteSessions::on_link_health(PeerLink& link) {
  for (Session* session : proxies_.of(link.member())) {
    session->unreachable = link.health() == PeerLink::Health::unreachable;
  }
}

// Only the dealer sends to a remote session. Events go through EventForwarder, once per node.
void RemoteSessions::send(const SessionProxy& to, const FrameRef& frame) {
  if (PeerLink* link = links_.find(to.member())) {
    link->send(LinkMessage::to_callee, to.session(), to.info().serializer, frame->bytes());
  }
}

void RemoteSessions::close(const SessionProxy& proxy, const policy::CloseRequest& close_request) {
  if (PeerLink* link = links_.find(proxy.member())) {
    link->send(LinkMessage::kill, proxy.session(), close_request.kind, close_request.reason,
               close_request.message);
  }
}

void RemoteSessions::on_kill(wire::Reader& fields) {
  Session* session = realm_.find(fields.get<SessionId>());
  if (session == nullptr || session->remote) return;
  realm_.close(*session, {fields.get_up_to(policy::CloseRequest::Kind::goodbye_after_drain),
                          std::string(fields.text()), std::string(fields.text())});
}

// A session whose node is not `up` is reported as having no backlog.
void RemoteSessions::report_backlog(const SessionProxy& proxy,
                                    const SessionProxy::BacklogCallback& callback) {
  PeerLink* link = links_.find(proxy.member());
  if (link == nullptr || link->health() != PeerLink::Health::up) {
    failed_requests_.push_back(callback);
    return fail_requests_.request();
  }
  backlog_requests_[proxy.member()].emplace(++last_request_, callback);
  link->send(LinkMessage::backlog_request, last_request_, proxy.session());
}

void RemoteSessions::on_backlog_request(PeerLink& link, wire::Reader& fields) {
  const auto callback = [this, requester = link.member(), request = fields.get<std::uint64_t>()](
                            const policy::BacklogReport& report) {
    if (PeerLink* back = links_.find(requester)) {
      const policy::Unconfirmed unconfirmed = report.unconfirmed.value_or(policy::Unconfirmed{});
      back->send(LinkMessage::backlog_report, request, report.enqueued, report.sent,
                 report.queued_events, report.dropped, report.queued_bytes, report.spilled_bytes,
                 report.oldest.count(), report.cause, report.policy, report.times_throttled,
                 report.rate_limited.count(), wire::flag(report.unconfirmed.has_value()),
                 unconfirmed.events, unconfirmed.age.count(), wire::flag(report.is_stalled),
                 wire::flag(report.is_rate_limited), report.received.messages,
                 report.received.bytes, report.received.per_second);
    }
  };
  const Session* session = realm_.find(fields.get<SessionId>());
  if (session == nullptr || session->remote) return callback({});
  session->report_backlog(callback);
}

void RemoteSessions::on_backlog_report(PeerLink& link, wire::Reader& fields) {
  const auto id = fields.get<std::uint64_t>();
  policy::BacklogReport report;
  std::chrono::milliseconds::rep oldest = 0;
  fields.read(report.enqueued, report.sent, report.queued_events, report.dropped,
              report.queued_bytes, report.spilled_bytes, oldest, report.cause, report.policy);
  report.oldest = std::chrono::milliseconds(oldest);
  // An earlier release neither sends nor reads these two.
  std::chrono::milliseconds::rep rate_limited = 0;
  if (!fields.rest().empty()) fields.read(report.times_throttled, rate_limited);
  report.rate_limited = std::chrono::milliseconds(rate_limited);
  // Likewise for the rest, which came later still.
  if (!fields.rest().empty()) {
    const bool has_checkpoints = fields.flag();
    const policy::Unconfirmed unconfirmed{fields.get<std::uint64_t>(),
                                          std::chrono::milliseconds(fields.get<std::int64_t>())};
    if (has_checkpoints) report.unconfirmed = unconfirmed;
    report.is_stalled = fields.flag();
    report.is_rate_limited = fields.flag();
    fields.read(report.received.messages, report.received.bytes, report.received.per_second);
  }
  fields.require(report.cause <= policy::BacklogCause::transport &&
                 report.policy <= Policy::disconnect);
  if (const auto request = backlog_requests_[link.member()].extract(id)) request.mapped()(report);
}

}  // namespace spillway::cluster
