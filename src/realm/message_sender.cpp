#include "realm/message_sender.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "wamp/codec/encoder.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::realm {

[[gnu::noinline]] std::optional<WampError> MessageSender::send(Session& to,
                                                               const wamp::Message& message,
                                                               const FrameLabel& label) {
  if (to.state == Session::State::closed) return std::nullopt;
  const FrameRef frame = wamp::encode(to.serializer, message, label);
  if (!frame) {
    return WampError{error::kUnrepresentable,
                     fmt::format("the recipient's serializer, {}, cannot hold this payload",
                                 wamp::name_of(to.serializer))};
  }
  if (frame->size() > to.max_message) {
    return WampError{error::kPayloadSizeExceeded,
                     fmt::format("the message has {} bytes, and its recipient accepts {}",
                                 frame->size(), to.max_message)};
  }
  deliver(to, frame);
  return std::nullopt;
}

void MessageSender::refuse(Session& to, wamp::MessageType type, RequestId request,
                           const WampError& refusal, const Value& kwargs) {
  const auto payload = wamp::OwnedPayload::from(Value::array({refusal.message}), kwargs);
  if (payload && !send(to, wamp::Error{type, request, {}, refusal.uri, payload->view()})) return;
  if (!kwargs.is_null()) return refuse(to, type, request, refusal);
  send(to, wamp::Error{type, request, {}, refusal.uri, {}});
}

[[gnu::noinline]] void MessageSender::throttle_source(Session& congested) {
  if (source_ == nullptr || source_->state == Session::State::closed) return;
  auto& throttled = congested.throttled_sources;
  if (std::find(throttled.rbegin(), throttled.rend(), source_->id) != throttled.rend()) return;
  throttled.push_back(source_->id);
  source_->pause();
  ++counters_.throttle_count;
  if (congested.times_throttled++ == 0) {
    log_.warn(congested, "has a backlog that the disk cannot keep up with: pacing its senders");
  }
}

}  // namespace spillway::realm
