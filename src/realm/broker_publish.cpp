// The broker's hot path: from a PUBLISH to its recipients' outboxes.
#include <array>

#include "realm/broker.hpp"
#include "realm/forwarded_options.hpp"
#include "wamp/encoder.hpp"
#include "wamp/options.hpp"
#include "wamp/random_id.hpp"
#include "wamp/serializer.hpp"

namespace spillway::realm {
namespace {

[[gnu::cold, gnu::noinline]] FrameRef loss(FrameLabel label, FrameKind why) {
  label.kind = why;
  return Frame::allocate(0, label);
}

Publication meta_event(std::string_view topic, const wamp::Payload& payload) {
  return {.id = wamp::random_id<PublicationId>(),
          .topic = topic,
          .payload = payload,
          .kind = FrameKind::meta_event};
}

}  // namespace

std::optional<Refusal> Broker::publish(Session& publisher, const wamp::Publish& request,
                                       bool must_disclose) {
  Publication publication{wamp::random_id<PublicationId>(), request.topic, request.payload,
                          publisher.id};
  publication.publisher = publisher.id;
  if (must_disclose || wamp::is_set(request.options, "disclose_me")) {
    disclose(publisher, "publisher", publication.details);
  }
  if (!request.options.is_null()) return publish_with_options(publisher, request, publication);
  dispatch(publication, publisher, std::nullopt);
  return std::nullopt;
}

[[gnu::noinline]] std::optional<Refusal> Broker::publish_with_options(Session& publisher,
                                                                      const wamp::Publish& request,
                                                                      Publication& publication) {
  const Value& options = request.options;
  const auto audience = check_publish_options(options);
  if (!audience) return audience.error();
  if (!audience->is_everyone()) publication.audience = &*audience;
  const Value* exclude_me = wamp::find(options, "exclude_me");
  if (exclude_me != nullptr && !exclude_me->get<bool>()) publication.excluded = {};
  forward_passthru(options, publication.details);
  if (wamp::is_set(options, "retain")) {
    if (auto refusal = retained_.keep(publication)) return refusal;
    if (federation_ != nullptr) {
      federation_->before_change(publisher);
      federation_->retain(publication);
    }
  }
  dispatch(publication, publisher,
           wamp::is_set(options, "acknowledge") ? std::optional(request.request) : std::nullopt);
  publication.audience = nullptr;
  return std::nullopt;
}

void Broker::dispatch(Publication& publication, Session& publisher,
                      std::optional<RequestId> acknowledge) {
  if (recorder_ != nullptr) publication.stream = recorder_->stream_of(publication.topic);
  route(publication);
  if (!publication.stream.empty()) {
    const bool present = publisher.state == Session::State::joined;
    recorder_->record(publication, present ? &publisher : nullptr,
                      present ? acknowledge : std::nullopt);
  } else if (acknowledge) {
    courier_.send(publisher, wamp::Published{*acknowledge, publication.id});
  }
}

void Broker::route(const Publication& publication) {
  if (publication.kind == FrameKind::event) ++courier_.counters().publications;
  if (federation_ != nullptr) federation_->forward(publication);
  route_here(publication);
}

void Broker::route_here(const Publication& publication) {
  index_.for_each_match(publication.topic, [&](const Subscription& subscription) {
    if (subscription.local > 0)
      deliver(publication, subscription, subscription.local_subscribers());
  });
}

void Broker::announce(std::string_view topic, const Value& args) {
  if (is_heard(topic)) route_announcement(topic, args);
}

void Broker::route_announcement(std::string_view topic, const Value& args) {
  route(meta_event(topic, wamp::OwnedPayload::from(args).value().view()));
}

void Broker::announce_here(std::string_view topic, const Value& args) {
  route_here(meta_event(topic, wamp::OwnedPayload::from(args).value().view()));
}

void Broker::announce_privately(Session& to, std::string_view topic, const Value& args) {
  announce_privately(to, topic, wamp::OwnedPayload::from(args).value().view());
}

void Broker::announce_privately(Session& to, std::string_view topic, const wamp::Payload& payload) {
  const Subscription* subscription = find(wamp::Match::exact, topic);
  if (subscription == nullptr || !is_subscribed(to, *subscription)) return;
  deliver(meta_event(topic, payload), *subscription, std::array{&to});
}

bool Broker::is_heard(std::string_view topic) const {
  bool heard = false;
  index_.for_each_match(topic, [&](const Subscription& /*subscription*/) { heard = true; });
  return heard;
}

void Broker::send_retained(Session& session, const Subscription& subscription,
                           const Value& options) {
  if (!wamp::is_set(options, "get_retained")) return;
  retained_.for_each(
      session, subscription.match, subscription.pattern, [&](const Publication& publication) {
        session.answered_bytes += publication.topic.size() + publication.payload.args.size() +
                                  publication.payload.kwargs.size();
        deliver(publication, subscription, std::array{&session});
      });
}

// Encodes once for each serializer. A recipient that cannot take the event gets a gap instead.
void Broker::deliver(const Publication& publication, const Subscription& subscription,
                     std::span<Session* const> recipients) {
  const bool by_pattern = subscription.match != wamp::Match::exact;
  const FrameLabel label{publication.kind,
                         subscription.id,
                         publication.id,
                         subscription.pattern,
                         by_pattern ? publication.topic : "",
                         publication.stream};

  std::array<FrameRef, wamp::kSerializers.size()> frames;
  std::size_t events = recipients.size();
  for (Session* recipient : recipients) {
    if (recipient->id == publication.excluded || recipient->state != Session::State::joined ||
        (publication.audience != nullptr && !publication.audience->admits(*recipient)) ||
        (by_pattern && !recipient->may(Action::subscribe, publication.topic))) {
      --events;
      continue;
    }
    FrameRef& frame = frames[wamp::index_of(recipient->serializer)];
    if (!frame)
      frame = wamp::encode_event(recipient->serializer, label, publication.details,
                                 publication.payload);
    if (!frame) frame = loss(label, FrameKind::unrepresentable);
    if (frame->size() <= recipient->max_message) [[likely]] {
      courier_.deliver(*recipient, frame);
    } else {
      courier_.deliver(*recipient, loss(label, FrameKind::too_large));
    }
  }
  if (publication.kind == FrameKind::event) courier_.counters().events += events;
}

}  // namespace spillway::realm
