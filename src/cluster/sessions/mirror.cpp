#include "cluster/sessions/mirror.hpp"

#include "policy/log.hpp"

namespace spillway::cluster {

using realm::Session;

Mirror::Mirror(const Environment& environment, Membership& membership, Links& links)
    : realm_(environment.realm),
      links_(links),
      proxies_(environment.realm, *this),
      give_up_questions_(environment, [this] {
        for (const auto& answer : std::exchange(unanswerable_, {})) answer({});
      }) {
  membership.add_part(*this);
  links.add_observer(*this);
  links.handle(Record::kill, [this](Link& /*link*/, wire::Reader& fields) { on_kill(fields); });
  links.handle(Record::ask_backlog, std::bind_front(&Mirror::on_backlog_question, this));
  links.handle(Record::backlog, std::bind_front(&Mirror::on_backlog_answer, this));
}

void Mirror::on_added(const Fact& fact) {
  if (const auto* profile = std::get_if<Profile>(&fact)) {
    const Link* link = links_.find(profile->member);
    Session* session = link == nullptr ? nullptr : proxies_.add(*profile);
    if (session != nullptr) session->unreachable = link->health() == Link::Health::unreachable;
  } else if (const auto* subscribed = std::get_if<Subscribed>(&fact)) {
    if (Session* session = proxies_.find(subscribed->session)) {
      realm_.broker().add_remote(*session, subscribed->match, subscribed->pattern);
    }
  } else if (const auto* callee = std::get_if<Registered>(&fact)) {
    add_callee(*callee);
  }
}

void Mirror::add_callee(const Registered& callee) {
  realm::Registry& registry = realm_.dealer().registry();
  Session* session = realm_.find(callee.session);
  if (session == nullptr) return;
  // The log's order is the one by which every node finds the first and the last callee.
  if (!session->remote) return registry.move_to_end(*session, callee.match, callee.procedure);

  // What stands in its way was registered here without the log's consent.
  for (;;) {
    const realm::Registration* rival = registry.find(callee.match, callee.procedure);
    if (rival == nullptr || callee.terms.can_share(rival->invoke)) break;
    Session& loser = *rival->callees.front().session;
    spdlog::warn("realm {}: session {} loses {}, which was registered on another node first",
                 realm_.settings().name, number(loser.id), quote(callee.procedure));
    registry.revoke(loser, rival->id, realm::error::kProcedureExists);
  }
  registry.add_remote(*session, callee.match, callee.procedure, callee.terms);
}

void Mirror::on_removed(const Fact& fact, Removal /*removal*/) {
  if (const auto* profile = std::get_if<Profile>(&fact)) {
    const Session* session = proxies_.find(profile->session);
    if (session == nullptr) return;
    if (realm_.dealer().awaits_answer_from(*session)) {
      departed_.insert(session->id);
    } else {
      proxies_.remove(session->id);
    }
  } else if (const auto* subscribed = std::get_if<Subscribed>(&fact)) {
    if (Session* session = proxies_.find(subscribed->session)) {
      realm_.broker().remove_remote(*session, subscribed->match, subscribed->pattern);
    }
  } else if (const auto* callee = std::get_if<Registered>(&fact)) {
    if (Session* session = proxies_.find(callee->session)) {
      realm_.dealer().registry().remove_remote(*session, callee->match, callee->procedure);
    }
  }
}

void Mirror::remove_departed() {
  std::erase_if(departed_, [this](SessionId id) {
    if (realm_.dealer().awaits_answer_from(*proxies_.find(id))) return false;
    proxies_.remove(id);
    return true;
  });
}

void Mirror::on_link_broken(Link& link, Links::Break /*how*/) {
  const realm::Refusal refusal{realm::error::kClusterUnavailable,
                               "the link to the callee's node, " + link.node() + ", has failed"};
  for (const Session* session : proxies_.of(link.member())) {
    realm_.dealer().fail_invocations(*session, refusal);
  }
  remove_departed();
  for (const auto& [id, answer] : std::exchange(questions_[link.member()], {})) answer({});
  questions_.erase(link.member());
}

void Mirror::on_link_health(Link& link) {
  for (Session* session : proxies_.of(link.member())) {
    session->unreachable = link.health() == Link::Health::unreachable;
  }
}

// Only the dealer speaks to a remote session: events go to its node once, for all subscribers.
void Mirror::send(const Proxy& to, const FrameRef& frame) {
  if (Link* link = links_.find(to.member())) {
    link->send(Record::to_callee, to.session(), to.info().serializer, frame->bytes());
  }
}

void Mirror::close(const Proxy& proxy, const policy::Farewell& farewell) {
  if (Link* link = links_.find(proxy.member())) {
    link->send(Record::kill, proxy.session(), farewell.kind, farewell.reason, farewell.message);
  }
}

void Mirror::on_kill(wire::Reader& fields) {
  Session* session = realm_.find(fields.get<SessionId>());
  if (session == nullptr || session->remote) return;
  realm_.close(*session, {fields.get<policy::Farewell::Kind>(), std::string(fields.text()),
                          std::string(fields.text())});
}

// A session whose node cannot be asked is reported as having no backlog.
void Mirror::report_backlog(const Proxy& proxy, const Proxy::BacklogAnswer& answer) {
  Link* link = links_.find(proxy.member());
  if (link == nullptr || link->health() != Link::Health::up) {
    unanswerable_.push_back(answer);
    return give_up_questions_.request();
  }
  questions_[proxy.member()].emplace(++last_question_, answer);
  link->send(Record::ask_backlog, last_question_, proxy.session());
}

void Mirror::on_backlog_question(Link& link, wire::Reader& fields) {
  const auto answer = [this, asker = link.member(), question = fields.get<std::uint64_t>()](
                          const policy::BacklogReport& report) {
    if (Link* back = links_.find(asker)) {
      back->send(Record::backlog, question, report.enqueued, report.sent, report.queued_events,
                 report.dropped, report.queued_bytes, report.spilled_bytes, report.oldest.count(),
                 report.cause, report.policy);
    }
  };
  const Session* session = realm_.find(fields.get<SessionId>());
  if (session == nullptr || session->remote) return answer({});
  session->peer.report_backlog(answer);
}

void Mirror::on_backlog_answer(Link& link, wire::Reader& fields) {
  const auto question = questions_[link.member()].extract(fields.get<std::uint64_t>());
  if (question.empty()) return;
  policy::BacklogReport report;
  std::chrono::milliseconds::rep oldest = 0;
  fields.read(report.enqueued, report.sent, report.queued_events, report.dropped,
              report.queued_bytes, report.spilled_bytes, oldest, report.cause, report.policy);
  report.oldest = std::chrono::milliseconds(oldest);
  question.mapped()(report);
}

}  // namespace spillway::cluster
