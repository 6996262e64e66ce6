#include "cluster/sessions/event_forwarder.hpp"

#include <algorithm>

#include "cluster/sessions/session_proxies.hpp"

namespace spillway::cluster {
namespace {

// Encodes the details and the recipient lists, which few events have.
std::string extras_of(const realm::Publication& publication) {
  if (publication.details.is_null() && publication.recipient_filter == nullptr) return {};
  return wire::pack(
      Value::array({publication.details, publication.recipient_filter == nullptr
                                             ? Value()
                                             : publication.recipient_filter->to_value()}));
}

}  // namespace

EventForwarder::EventForwarder(const Environment& environment, const Dependencies& deps)
    : broker_(environment.realm.broker()), deps_(deps) {
  environment.realm.add_observer(*this);
  deps.membership.add_observer(*this);
  deps.links.add_observer(*this);
  deps.links.handle(LinkMessage::event, [this](PeerLink& link, wire::Reader& fields) {
    origin_ = link.member();
    try {
      receive(fields);
    } catch (...) {
      origin_ = {};
      throw;
    }
    origin_ = {};
  });
}

void EventForwarder::forward(const realm::Publication& publication) {
  if (publication.kind == FrameKind::meta_event) {
    // Each node derives these meta events from the state log.
    if (publication.topic.starts_with("wamp.")) return;
  } else if (!deps_.membership.is_member()) {
    published_before_joining_ = true;
  }
  const std::string_view stamps =
      deps_.local_ownership.stamps_of(publication.publisher, publication.topic);
  deps_.filter.note_delivered(publication.topic, stamps);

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
    PeerLink* link = deps_.links.find(member);
    if (link == nullptr) continue;
    link->send(LinkMessage::event, publication.id, publication.kind, publication.topic,
               payload.serializer, payload.args, payload.kwargs, publication.stream, stamps,
               extras);
    ++sent_;
  }
}

void EventForwarder::receive(wire::Reader& fields) {
  realm::Publication publication;
  wamp::Payload& payload = publication.payload;
  std::string_view stamps;
  std::string_view extras;
  fields.read(publication.id, publication.kind, publication.topic, payload.serializer, payload.args,
              payload.kwargs, publication.stream, stamps, extras);
  fields.require(
      payload.serializer <= Serializer::cbor &&
      (publication.kind == FrameKind::event || publication.kind == FrameKind::meta_event));
  ++received_;
  if (deps_.filter.is_stale(publication.topic, stamps)) {
    return void(++discarded_[std::string(publication.topic)]);
  }
  deps_.filter.note_delivered(publication.topic, stamps);
  // A gap notice must come before the event that follows the gap.
  if (!discarded_.empty()) report_discarded();
  if (extras.empty()) return broker_.route_locally(publication);

  Value unpacked = wire::unpack(extras);
  publication.details = std::move(unpacked[0]);
  fields.require(publication.details.is_object() || publication.details.is_null());
  const auto audience = realm::RecipientFilter::from(unpacked[1]);
  if (!audience) return void(++discarded_[std::string(publication.topic)]);
  publication.recipient_filter = &*audience;
  broker_.route_locally(publication);
}

void EventForwarder::report_discarded() {
  for (const auto& [topic, count] : std::exchange(discarded_, {})) {
    deps_.gaps.notify_subscribers_of(topic, count);
  }
}

// The peer's subscribers have missed what was published here before this node joined.
void EventForwarder::on_link_opened(PeerLink& link) {
  if (published_before_joining_) link.send(LinkMessage::lost);
}

void EventForwarder::on_subscribe(realm::Session& session,
                                  const realm::Subscription& subscription) {
  if (!session.remote) return;
  Interest* interest = interest_.find(subscription.match, subscription.pattern);
  if (interest == nullptr)
    interest = &interest_.insert(subscription.match, subscription.pattern, {});
  const MemberId member = SessionProxy::of(session).member();
  auto node = std::ranges::find(*interest, member, &Interest::value_type::first);
  if (node == interest->end()) node = interest->emplace(node, member, 0);
  ++node->second;
}

void EventForwarder::on_unsubscribe(realm::Session& session,
                                    const realm::Subscription& subscription) {
  if (!session.remote) return;
  Interest& interest = *interest_.find(subscription.match, subscription.pattern);
  const auto node =
      std::ranges::find(interest, SessionProxy::of(session).member(), &Interest::value_type::first);
  if (--node->second == 0) interest.erase(node);
  if (interest.empty()) interest_.erase(subscription.match, subscription.pattern);
}

}  // namespace spillway::cluster
