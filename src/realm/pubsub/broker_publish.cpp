// The broker's hot path: from a PUBLISH to its recipients' outboxes.
#include <array>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "realm/forwarded_options.hpp"
#include "realm/pubsub/broker.hpp"
#include "wamp/codec/event_encoder.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/random_id.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::realm {
namespace {

[[gnu::cold, gnu::noinline]] FrameRef loss_marker(FrameLabel label, FrameKind why) {
  label.kind = why;
  return Frame::allocate(0, label);
}

Publication meta_event(std::string_view topic, const wamp::Payload& payload) {
  return {.id = wamp::random_id<PublicationId>(),
          .topic = topic,
          .payload = payload,
          .kind = FrameKind::meta_event};
}

WampError not_retained(std::uint64_t max_retained) {
  return {error::kLimitExceeded,
          fmt::format("the event was delivered but not retained: a realm may retain {} bytes of "
                      "events (max_retained)",
                      max_retained)};
}

}  // namespace

std::optional<WampError> Broker::publish(Session& publisher, const wamp::Publish& request,
                                         bool must_disclose) {
  Publication publication{wamp::random_id<PublicationId>(), request.topic, request.payload,
                          publisher.id};
  publication.publisher = publisher.id;
  if (must_disclose || wamp::is_set(request.options, "disclose_me")) {
    disclose(publisher, "publisher", publication.details);
  }
  if (!request.options.is_null()) return publish_with_options(publisher, request, publication);
  if (request.flags.includes_me) publication.excluded = {};
  route_and_record(publication, publisher,
                   request.flags.acknowledge ? std::optional(request.request) : std::nullopt);
  return std::nullopt;
}

[[gnu::noinline]] std::optional<WampError> Broker::publish_with_options(
    Session& publisher, const wamp::Publish& request, Publication& publication) {
  const Value& options = request.options;
  const auto filter = check_publish_options(options);
  if (!filter) return filter.error();
  if (!filter->allows_all()) publication.recipient_filter = &*filter;
  const Value* exclude_me = wamp::find(options, "exclude_me");
  if (exclude_me != nullptr && !exclude_me->get<bool>()) publication.excluded = {};
  forward_passthru(options, publication.details);
  forward_transaction_hash(options, publication.details);
  if (recorder_ != nullptr && !options.is_null() && publish_once(publisher, request, publication)) {
    publication.recipient_filter = nullptr;
    return std::nullopt;
  }
  const bool acknowledge = wamp::is_set(options, "acknowledge");
  const bool was_not_kept = wamp::is_set(options, "retain") && !retain(publication, &publisher);
  route_and_record(publication, publisher,
                   acknowledge && !was_not_kept ? std::optional(request.request) : std::nullopt);
  if (acknowledge && was_not_kept) {
    message_sender_.refuse(publisher, wamp::Publish::kType, request.request,
                           not_retained(limits_.max_retained));
  }
  publication.recipient_filter = nullptr;
  return std::nullopt;
}

// The HTTP bridge passes a request's Idempotency-Key on as this option. The id follows from the
// key, so that a repeat gets the same answer.
bool Broker::publish_once(Session& publisher, const wamp::Publish& request,
                          Publication& publication) {
  if (publisher.peer.info().transport != "http") return false;
  const std::string given = wamp::text_at(request.options, "idempotency_key");
  const std::string_view stream = given.empty() ? "" : recorder_->stream_of(publication.topic);
  if (stream.empty()) return false;
  const Identity& who = publisher.identity;
  const std::string owner = who.is_anonymous() ? "" : who.authid;
  std::string key =
      "http " + crypto::to_hex(crypto::sha256(fmt::format("{}:{}{}", owner.size(), owner, given)));
  publication.id = PublicationId{crypto::fingerprint(key + std::string(stream)) % kMaxId + 1};
  publication.stream = stream;

  const RecipientFilter* filter = publication.recipient_filter;
  auto on_stored = [this, stored = publication, topic = std::string(publication.topic),
                    payload = wamp::OwnedPayload(publication.payload),
                    audience = filter == nullptr ? RecipientFilter() : *filter,
                    retains = wamp::is_set(request.options, "retain")]() mutable {
    stored.topic = topic;
    stored.payload = payload.view();
    stored.recipient_filter = audience.allows_all() ? nullptr : &audience;
    const bool was_not_kept = retains && !retain(stored, nullptr);
    route(stored);
    return was_not_kept ? std::optional(not_retained(limits_.max_retained)) : std::nullopt;
  };
  recorder_->record_once(publication, publisher, request.request, std::move(key),
                         std::move(on_stored));
  return true;
}

bool Broker::retain(const Publication& publication, Session* publisher) {
  const RetainedEvents::Outcome outcome = retained_.keep(publication);
  report_retention(publication.topic, outcome);
  const bool was_kept = outcome != RetainedEvents::Outcome::full;
  if (cluster_hooks_ == nullptr) return was_kept;
  if (publisher != nullptr) cluster_hooks_->before_change(*publisher);
  if (was_kept) {
    cluster_hooks_->retain(publication);
  } else {
    cluster_hooks_->forget_retained(publication);
  }
  return was_kept;
}

void Broker::report_retention(std::string_view topic, RetainedEvents::Outcome outcome) {
  if (outcome == RetainedEvents::Outcome::full) {
    ++retention_losses_.max_retained;
    retention_log_.warn(fmt::format(
        "realm {}: an event on {} was not retained, as it does not fit in {} bytes (max_retained)",
        settings_.name, quote(topic), limits_.max_retained));
  } else if (outcome == RetainedEvents::Outcome::displaced) {
    ++retention_losses_.audiences;
    retention_log_.warn(
        fmt::format("realm {}: a retained event on {} was dropped, as a topic keeps {} audiences",
                    settings_.name, quote(topic), RetainedEvents::kMaxFilters));
  }
}

void Broker::route_and_record(Publication& publication, Session& publisher,
                              std::optional<RequestId> acknowledge) {
  if (recorder_ != nullptr) publication.stream = recorder_->stream_of(publication.topic);
  route(publication);
  if (!publication.stream.empty()) {
    const bool present = publisher.state == Session::State::joined;
    recorder_->record(publication, present ? &publisher : nullptr,
                      present ? acknowledge : std::nullopt);
  } else if (acknowledge) {
    message_sender_.send(publisher, wamp::Published{*acknowledge, publication.id});
  }
}

void Broker::route(const Publication& publication) {
  if (publication.kind == FrameKind::event) ++message_sender_.counters().publications;
  if (cluster_hooks_ != nullptr) cluster_hooks_->forward(publication);
  route_locally(publication);
}

void Broker::route_locally(const Publication& publication) {
  replays_.before_event(publication.topic);
  wamp::EventEncoder encoder(publication.details, publication.payload);
  index_.for_each_match(publication.topic, [&](const Subscription& subscription) {
    if (subscription.local == 0) return;
    deliver(encoder, publication, subscription, subscription.local_subscribers());
  });
}

void Broker::publish_meta(std::string_view topic, const Value& args) {
  if (!has_subscribers(topic)) return;
  route(meta_event(topic, wamp::OwnedPayload::from(args).value().view()));
}

void Broker::publish_meta_locally(std::string_view topic, const Value& args) {
  route_locally(meta_event(topic, wamp::OwnedPayload::from(args).value().view()));
}

void Broker::publish_meta_to(Session& to, std::string_view topic, const Value& args) {
  publish_meta_to(to, topic, wamp::OwnedPayload::from(args).value().view());
}

void Broker::publish_meta_to(Session& to, std::string_view topic, const wamp::Payload& payload) {
  const Subscription* subscription = find(wamp::Match::exact, topic);
  if (subscription == nullptr || !is_subscribed(to, *subscription)) return;
  Publication event = meta_event(topic, payload);
  event.is_private = true;
  wamp::EventEncoder encoder(event.details, event.payload);
  deliver(encoder, event, *subscription, std::array{&to});
}

bool Broker::has_subscribers(std::string_view topic) const {
  bool found = false;
  index_.for_each_match(topic, [&](const Subscription& /*subscription*/) { found = true; });
  return found;
}

// Encodes the event once per serializer. If it is too large for a recipient, or its serializer
// cannot represent it, the recipient gets a loss marker, which its outbox reports as a gap.
void Broker::deliver(wamp::EventEncoder& encoder, const Publication& publication,
                     const Subscription& subscription, std::span<Session* const> recipients) {
  const bool by_pattern = subscription.match != wamp::Match::exact;
  const FrameLabel label{publication.kind,
                         subscription.id,
                         publication.id,
                         subscription.pattern,
                         by_pattern ? publication.topic : "",
                         publication.stream};

  const auto send = [&](Session& recipient, const FrameRef& frame) {
    if (recipient.resumable == nullptr || publication.is_private) [[likely]] {
      message_sender_.deliver(recipient, frame);
    } else {
      recipient.resumable->push(frame);
    }
  };
  std::array<FrameRef, wamp::kSerializers.size()> frames;
  std::size_t events = recipients.size();
  for (Session* recipient : recipients) {
    if (recipient->addressed_as == publication.excluded ||
        recipient->state != Session::State::joined ||
        (publication.recipient_filter != nullptr &&
         !publication.recipient_filter->allows(*recipient)) ||
        (by_pattern && !recipient->may(Action::subscribe, publication.topic))) {
      --events;
      continue;
    }
    FrameRef& frame = frames[wamp::index_of(recipient->serializer)];
    if (!frame) frame = encoder.encode(recipient->serializer, label);
    if (!frame) frame = loss_marker(label, FrameKind::unrepresentable);
    if (frame->size() <= recipient->max_message) [[likely]] {
      send(*recipient, frame);
    } else {
      send(*recipient, loss_marker(label, FrameKind::too_large));
    }
  }
  if (publication.kind == FrameKind::event) message_sender_.counters().events += events;
}

}  // namespace spillway::realm
