#include "cluster/listen/fence_tally.hpp"

#include "wamp/encoder.hpp"

namespace spillway::cluster {

FenceReport FenceReport::from(const wamp::Message& letter) {
  const Value& details = std::get<wamp::Event>(letter).details;
  return {details.at("listener").get<ListenerId>(), details.at("fenced").get<std::uint64_t>()};
}

FrameRef FenceReport::to_letter() const {
  const wamp::Event letter{
      SubscriptionId{1}, PublicationId{1}, {{"listener", listener}, {"fenced", total}}};
  return wamp::encode(Serializer::msgpack, letter);
}

FenceTally::FenceTally(const Environment& environment, Membership& membership, Mail& mail)
    : membership_(membership), mail_(mail), reporter_(environment, [this] { report(); }) {
  membership.add_part(*this);
}

void FenceTally::count(SessionId session, ListenerId listener) {
  if (membership_.state().find(Listening{session, listener}) == nullptr) return;
  ++totals_[{session, listener}];
  unreported_.emplace(session, listener);
  reporter_.request();
}

void FenceTally::on_added(const Fact& fact) {
  if (!std::holds_alternative<Leader>(fact)) return;
  for (const auto& [key, total] : totals_) unreported_.insert(key);
  reporter_.request();
}

void FenceTally::on_removed(const Fact& fact, Removal /*removal*/) {
  if (const auto* listening = std::get_if<Listening>(&fact)) {
    totals_.erase({listening->session, listening->listener});
    unreported_.erase({listening->session, listening->listener});
  }
}

void FenceTally::report() {
  const Leader* leader = membership_.state().find(Leader{});
  if (leader == nullptr || !membership_.is_member()) return;
  for (const Key& key : std::exchange(unreported_, {})) {
    const auto [session, listener] = key;
    mail_.send(leader->member, Record::fenced, session,
               FenceReport{listener, totals_.at(key)}.to_letter());
  }
}

}  // namespace spillway::cluster
