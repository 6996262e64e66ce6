#include "cluster/sessions/events.hpp"

#include <algorithm>

#include "cluster/sessions/proxies.hpp"

namespace spillway::cluster {
namespace {

// What few events have.
std::string extras_of(const realm::Publication& publication) {
  if (publication.details.is_null() && publication.audience == nullptr) return {};
  return wire::pack(
      Value::array({publication.details,
                    publication.audience == nullptr ? Value() : publication.audience->to_value()}));
}

}  // namespace

Events::Events(const Environment& environment, const Parts& parts)
    : broker_(environment.realm.broker()), parts_(parts) {
  environment.realm.add_observer(*this);
  parts.membership.add_part(*this);
  parts.links.add_observer(*this);
  parts.links.handle(Record::event,
                     [this](Link& /*link*/, wire::Reader& fields) { receive(fields); });
}

void Events::forward(const realm::Publication& publication) {
  if (publication.kind == FrameKind::meta_event) {
    // Each node derives these from the shared log.
    if (publication.topic.starts_with("wamp.")) return;
  } else if (!parts_.membership.is_member()) {
    published_alone_ = true;
  }
  const std::string_view stamps =
      parts_.holdings.stamps_of(publication.publisher, publication.topic);
  parts_.filter.let_through(publication.topic, stamps);

  targets_.clear();
  interest_.for_each_match(publication.topic, [this](const Interest& interest) {
    for (const auto& [member, subscribers] : interest) {
      if (std::ranges::find(targets_, member) == targets_.end()) targets_.push_back(member);
    }
  });
  if (targets_.empty()) return;
  const std::string extras = extras_of(publication);
  const wamp::Payload& payload = publication.payload;
  for (const MemberId member : targets_) {
    Link* link = parts_.links.find(member);
    if (link == nullptr) continue;
    link->send(Record::event, publication.id, publication.kind, publication.topic,
               payload.serializer, payload.args, payload.kwargs, publication.stream, stamps,
               extras);
    ++sent_;
  }
}

void Events::receive(wire::Reader& fields) {
  realm::Publication publication;
  wamp::Payload& payload = publication.payload;
  std::string_view stamps;
  std::string_view extras;
  fields.read(publication.id, publication.kind, publication.topic, payload.serializer, payload.args,
              payload.kwargs, publication.stream, stamps, extras);
  ++received_;
  if (parts_.filter.is_stale(publication.topic, stamps)) {
    return void(++discarded_[std::string(publication.topic)]);
  }
  parts_.filter.let_through(publication.topic, stamps);
  // A gap notice must come before the event that follows the gap.
  if (!discarded_.empty()) tell_of_discarded();
  if (extras.empty()) return broker_.route_here(publication);

  Value unpacked = wire::unpack(extras);
  publication.details = std::move(unpacked[0]);
  const auto audience = realm::Audience::from(unpacked[1]);
  if (!audience) return void(++discarded_[std::string(publication.topic)]);
  publication.audience = &*audience;
  broker_.route_here(publication);
}

void Events::tell_of_discarded() {
  for (const auto& [topic, count] : std::exchange(discarded_, {})) {
    parts_.gaps.tell_subscribers_of(topic, count);
  }
}

// Its subscribers have missed what was published here before this node had joined.
void Events::on_link_opened(Link& link) {
  if (published_alone_) link.send(Record::lost);
}

void Events::on_subscribe(realm::Session& session, const realm::Subscription& subscription) {
  if (!session.remote) return;
  Interest* interest = interest_.find(subscription.match, subscription.pattern);
  if (interest == nullptr)
    interest = &interest_.insert(subscription.match, subscription.pattern, {});
  const MemberId member = Proxy::of(session).member();
  auto node = std::ranges::find(*interest, member, &Interest::value_type::first);
  if (node == interest->end()) node = interest->emplace(node, member, 0);
  ++node->second;
}

void Events::on_unsubscribe(realm::Session& session, const realm::Subscription& subscription) {
  if (!session.remote) return;
  Interest& interest = *interest_.find(subscription.match, subscription.pattern);
  const auto node =
      std::ranges::find(interest, Proxy::of(session).member(), &Interest::value_type::first);
  if (--node->second == 0) interest.erase(node);
  if (interest.empty()) interest_.erase(subscription.match, subscription.pattern);
}

}  // namespace spillway::cluster
