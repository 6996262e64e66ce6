#include "streams/event_visibility.hpp"

#include "wamp/codec/transcode.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::streams {
namespace {

// Null if the event has no attributes, or they cannot be decoded.
Value attributes_in(const Event& event) {
  if (event.attributes.empty()) return {};
  auto attributes = wamp::to_value(Serializer::cbor, event.attributes);
  return attributes && attributes->is_object() ? std::move(*attributes) : Value{};
}

}  // namespace

EventVisibility::EventVisibility(realm::Realm& realm) : run_(wamp::random_id_number()) {
  realm.add_observer(*this);
}

// A CBOR dictionary, which is part of the stored format.
std::string EventVisibility::attributes_of(const realm::Publication& publication) const {
  Value attributes;
  if (!publication.details.empty()) attributes["details"] = publication.details;
  if (publication.recipient_filter != nullptr) {
    Value lists = publication.recipient_filter->to_value();
    if (lists.contains("eligible") || !lists.value("exclude", Value{}).empty()) {
      attributes["run"] = run_;
      attributes["joined"] = joined_;
    }
    attributes["audience"] = std::move(lists);
  }
  return attributes.is_null() ? "" : wamp::to_bytes(Serializer::cbor, attributes).value();
}

Value EventVisibility::details_of(const Event& event) {
  return std::move(attributes_in(event)["details"]);
}

bool EventVisibility::filters_by_session_id(const Event& event) {
  return attributes_in(event).contains("run");
}

bool EventVisibility::allows(const Session& session, const Event& event) const {
  if (!session.may(Action::subscribe, event.topic)) return false;
  if (event.attributes.empty()) return true;
  Value attributes = attributes_in(event);
  if (attributes.is_null()) return false;
  if (attributes.contains("run") && !session.peer.info().is_webhook) {
    const auto ordinal = ordinals_.find(session.id);
    if (attributes["run"] != run_ || ordinal == ordinals_.end() ||
        ordinal->second > wamp::as_uint(attributes["joined"]).value_or(0)) {
      return false;
    }
  }
  const auto filter = realm::RecipientFilter::from(attributes["audience"]);
  return filter && filter->allows(session);
}

}  // namespace spillway::streams
