#include "cluster/listen/fenced_publish_counter.hpp"

#include "wamp/codec/encoder.hpp"

namespace spillway::cluster {

FenceReport FenceReport::from(const wamp::Message& message) {
  const Value& details = std::get<wamp::Event>(message).details;
  return {details.at("listener").get<ListenerId>(), details.at("fenced").get<std::uint64_t>()};
}

FrameRef FenceReport::to_frame() const {
  const wamp::Event message{
      SubscriptionId{1}, PublicationId{1}, {{"listener", listener}, {"fenced", total}}};
  return wamp::encode(Serializer::msgpack, message);
}

FencedPublishCounter::FencedPublishCounter(const Environment& environment, Membership& membership,
                                           LeaderChannel& leader_channel)
    : membership_(membership),
      leader_channel_(leader_channel),
      reporter_(environment, [this] { report(); }) {
  membership.add_observer(*this);
}

void FencedPublishCounter::count(SessionId session, ListenerId listener) {
  if (membership_.state().find(ListenerRecord{session, listener}) == nullptr) return;
  ++totals_[{session, listener}];
  unreported_.emplace(session, listener);
  reporter_.request();
}

void FencedPublishCounter::on_added(const Record& record) {
  if (!std::holds_alternative<Leader>(record)) return;
  for (const auto& [key, total] : totals_) unreported_.insert(key);
  reporter_.request();
}

void FencedPublishCounter::on_removed(const Record& record, Removal /*removal*/) {
  if (const auto* listener = std::get_if<ListenerRecord>(&record)) {
    totals_.erase({listener->session, listener->listener});
    unreported_.erase({listener->session, listener->listener});
  }
}

void FencedPublishCounter::report() {
  const Leader* leader = membership_.state().find(Leader{});
  if (leader == nullptr || !membership_.is_member()) return;
  for (const Key& key : std::exchange(unreported_, {})) {
    const auto [session, listener] = key;
    leader_channel_.send(leader->member, LinkMessage::fenced, session,
                         FenceReport{listener, totals_.at(key)}.to_frame());
  }
}

}  // namespace spillway::cluster
