#include "meta/streams/readers.hpp"

#include <algorithm>

#include "wamp/options.hpp"
#include "wamp/random_id.hpp"
#include "wamp/transcode.hpp"

namespace spillway::meta::streams {
namespace {

// Null for an event without any, and for attributes that cannot be read.
Value attributes_in(const Event& event) {
  if (event.attributes.empty()) return {};
  auto attributes = wamp::to_value(Serializer::cbor, event.attributes);
  return attributes && attributes->is_object() ? std::move(*attributes) : Value{};
}

}  // namespace

Readers::Readers(realm::Realm& realm) : realm_(realm), run_(wamp::random_id_number()) {
  realm.add_observer(*this);
}

// A CBOR dictionary, which is part of the stored format.
std::string Readers::attributes_of(const realm::Publication& publication) const {
  Value attributes;
  if (!publication.details.empty()) attributes["details"] = publication.details;
  if (publication.audience != nullptr) {
    Value lists = publication.audience->to_value();
    if (lists.contains("eligible") || !lists.value("exclude", Value{}).empty()) {
      attributes["run"] = run_;
      attributes["joined"] = joined_;
    }
    attributes["audience"] = std::move(lists);
  }
  return attributes.is_null() ? "" : wamp::to_bytes(Serializer::cbor, attributes).value();
}

Value Readers::details_of(const Event& event) { return std::move(attributes_in(event)["details"]); }

bool Readers::names_sessions(const Event& event) { return attributes_in(event).contains("run"); }

bool Readers::admits(const Session& session, const Event& event) const {
  if (!session.may(Action::subscribe, event.topic)) return false;
  if (event.attributes.empty()) return true;
  Value attributes = attributes_in(event);
  if (attributes.is_null()) return false;
  if (attributes.contains("run")) {
    const auto ordinal = ordinals_.find(session.id);
    if (attributes["run"] != run_ || ordinal == ordinals_.end() ||
        ordinal->second > wamp::as_count(attributes["joined"]).value_or(0)) {
      return false;
    }
  }
  const auto audience = realm::Audience::from(attributes["audience"]);
  return audience && audience->admits(session);
}

void Readers::tell(Session& session, const Missed& missed) {
  if (!realm_.broker().is_subscribed(session, realm::kOnGap)) {
    auto& untold = untold_[session.id];
    const auto same = std::find_if(untold.begin(), untold.end(), [&](const Missed& earlier) {
      return earlier.stream == missed.stream && earlier.queue == missed.queue &&
             earlier.reason == missed.reason;
    });
    if (same == untold.end()) return untold.push_back(missed);
    same->count += missed.count;
    same->first.reset();  // they need not be consecutive
    return;
  }
  const std::string_view topic = missed.queue.empty() ? kOnEvent : kOnMessage;
  const auto* subscription = realm_.broker().find(wamp::Match::exact, topic);
  Value notice{{"subscription", subscription != nullptr ? Value(subscription->id) : Value()},
               {"topic", topic},
               {"dropped", missed.count},
               {"reason", missed.reason},
               {"stream", missed.stream}};
  if (!missed.queue.empty()) notice["queue"] = missed.queue;
  if (missed.first) notice["sequence"] = *missed.first;
  realm_.broker().announce_privately(session, realm::kOnGap, Value::array({notice}));
}

void Readers::on_leave(Session& session) {
  ordinals_.erase(session.id);
  untold_.erase(session.id);
}

void Readers::on_subscribe(Session& session, const realm::Subscription& subscription) {
  if (!subscription.is_exactly(realm::kOnGap)) return;
  const auto untold = untold_.extract(session.id);
  if (untold.empty()) return;
  for (const Missed& missed : untold.mapped()) tell(session, missed);
}

}  // namespace spillway::meta::streams
