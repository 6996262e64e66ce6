#include "cluster/listen/headquarters.hpp"

#include "cluster/listen/fence_tally.hpp"

namespace spillway::cluster {

Headquarters::Headquarters(const Environment& environment, Membership& membership, Mail& mail,
                           const ListenSetup& setup)
    : environment_(environment), membership_(membership), mail_(mail), setup_(setup) {
  membership.add_part(*this);
  // The caller's node asks again once it knows who leads now.
  mail.read(Record::to_leader, [this](SessionId session, wamp::Message& call) {
    if (Office* office = open_office()) office->on_call(session, call);
  });
  mail.read(Record::fenced, [this](SessionId session, wamp::Message& letter) {
    const auto [listener, total] = FenceReport::from(letter);
    if (Office* office = open_office()) office->on_fenced(session, listener, total);
  });
}

void Headquarters::reconfigure() {
  if (office_) office_->reconfigure(setup_);
}

Office* Headquarters::open_office() {
  if (term_ != 0 && !office_) {
    Proxy::Route& route = *this;
    Ledger& ledger = *this;
    office_ = std::make_unique<Office>(environment_, membership_.state(), setup_, route, ledger);
  }
  return office_.get();
}

void Headquarters::on_added(const Fact& fact) {
  const auto* leader = std::get_if<Leader>(&fact);
  if (leader != nullptr && leader->member == membership_.self()) term_ = leader->term;
  if (std::holds_alternative<Listening>(fact)) ++listeners_;
  if (office_) office_->on_added(fact);
}

void Headquarters::on_removed(const Fact& fact, Removal removal) {
  if (std::holds_alternative<Listening>(fact)) --listeners_;
  if (std::holds_alternative<Leader>(fact) || !membership_.is_member()) {
    term_ = 0;
    claims_.clear();
    office_.reset();
  }
  if (office_) office_->on_removed(fact, removal);
}

void Headquarters::on_applied(Ticket ticket, Position /*position*/) {
  if (claims_.empty() || claims_.front().ticket != ticket) return;
  const OpenClaim claim = std::move(claims_.front());
  claims_.pop_front();
  const Ownership* owned = membership_.state().find(claim.ownership);
  const bool has_won = owned != nullptr && owned->offer == claim.ownership.offer;
  claim.verdict(has_won ? std::optional(owned->epoch) : std::nullopt);
}

void Headquarters::on_progress(const std::set<MemberId>& /*authors*/) {
  if (listeners_ > 0) open_office();
}

void Headquarters::send(const Proxy& to, const FrameRef& frame) {
  mail_.send(to.member(), Record::from_leader, to.session(), frame);
}

// Epochs start from the time of day, so that they also grow beyond those of a single router.
void Headquarters::claim(const realm::listen::Claim& claim, Verdict verdict) {
  Ownership ownership{std::string(claim.topic),
                      std::string(claim.group),
                      claim.session,
                      claim.listener,
                      claim.offer,
                      Epoch{environment_.time_of_day()},
                      claim.replaces};
  const Ticket ticket = membership_.propose({Entry::Verb::add, ownership, claim.why, term_});
  claims_.push_back({ticket, std::move(ownership), std::move(verdict)});
}

void Headquarters::release(std::string_view topic, std::string_view group, Epoch epoch,
                           Ending why) {
  const Ownership* owned =
      membership_.state().find(Ownership{std::string(topic), std::string(group)});
  if (owned != nullptr && owned->epoch == epoch) {
    membership_.propose({Entry::Verb::remove, *owned, why, term_});
  }
}

void Headquarters::forget(SessionId session, ListenerId listener) {
  if (const Listening* listening = membership_.state().find(Listening{session, listener})) {
    membership_.propose({Entry::Verb::remove, *listening, Ending::given_up, term_});
  }
}

}  // namespace spillway::cluster
