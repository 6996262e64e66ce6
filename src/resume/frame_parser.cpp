#include "resume/frame_parser.hpp"

#include "wamp/codec/encoder.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::resume {
namespace {

policy::Gap unreadable() { return policy::Gap::of_all("unrepresentable"); }

const wamp::Event* event_in(const Expected<wamp::Message>& message) {
  return message ? std::get_if<wamp::Event>(&*message) : nullptr;
}

}  // namespace

Expected<FrameRef, policy::Gap> FrameParser::relabel(Serializer serializer, FrameKind kind,
                                                     std::string_view bytes,
                                                     const FindSubscription& find) {
  const auto message = decoder_.decode(serializer, bytes);
  const wamp::Event* event = event_in(message);
  if (event == nullptr) return unreadable();
  const realm::Subscription* subscription = find(event->subscription);
  if (subscription == nullptr) return FrameRef();
  const std::string topic = wamp::text_at(event->details, "topic");
  FrameRef frame = wamp::encode_event(
      serializer, {kind, subscription->id, event->publication, subscription->pattern, topic},
      event->details, event->payload);
  if (!frame) return unreadable();
  return frame;
}

Expected<FrameRef, policy::Gap> FrameParser::relabel(Serializer serializer, const FrameRef& frame,
                                                     const FindSubscription& find) {
  auto copy = relabel(serializer, frame->kind(), frame->flattened()->bytes(), find);
  if (!copy || !*copy || frame->size() <= Frame::kMaxUnsharedSize) return copy;
  const FrameLabel label = (*copy)->label();
  if (!frame->has_base()) return Frame::with_base({}, frame, frame->size(), label);
  const auto [head, tail] = frame->parts();
  return Frame::with_base(head, frame->base(), tail.size(), label);
}

FrameParser::Notice FrameParser::read_notice(Serializer serializer, std::string_view bytes) {
  const auto message = decoder_.decode(serializer, bytes);
  const wamp::Event* event = event_in(message);
  const auto arguments = event == nullptr ? std::nullopt : wamp::to_arguments(event->payload);
  if (!arguments || arguments->args.empty()) {
    return {unreadable(), wamp::random_id<PublicationId>()};
  }
  return {policy::Gap::from_notice(arguments->args.front()), event->publication};
}

}  // namespace spillway::resume
