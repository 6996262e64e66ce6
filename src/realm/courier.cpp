#include "realm/courier.hpp"

#include <algorithm>

#include "policy/log.hpp"
#include "wamp/encoder.hpp"
#include "wamp/serializer.hpp"

namespace spillway::realm {

[[gnu::noinline]] std::optional<Refusal> Courier::send(Session& to, const wamp::Message& message,
                                                       const FrameLabel& label) {
  if (to.state == Session::State::closed) return std::nullopt;
  const FrameRef frame = wamp::encode(to.serializer, message, label);
  if (!frame) {
    return Refusal{error::kUnrepresentable,
                   fmt::format("the recipient's serializer, {}, cannot hold this payload",
                               wamp::name_of(to.serializer))};
  }
  if (frame->size() > to.max_message) {
    return Refusal{error::kPayloadSizeExceeded,
                   fmt::format("the message has {} bytes, and its recipient accepts {}",
                               frame->size(), to.max_message)};
  }
  deliver(to, frame);
  return std::nullopt;
}

void Courier::refuse(Session& to, wamp::MessageType type, RequestId request,
                     const Refusal& refusal) {
  const auto sentence = wamp::OwnedPayload::from(Value::array({refusal.message}));
  if (sentence && !send(to, wamp::Error{type, request, {}, refusal.uri, sentence->view()})) return;
  send(to, wamp::Error{type, request, {}, refusal.uri, {}});
}

[[gnu::noinline]] void Courier::pace_sender(Session& congested) {
  if (sender_ == nullptr || sender_->state == Session::State::closed) return;
  auto& paced = congested.paced_senders;
  if (std::find(paced.rbegin(), paced.rend(), sender_->id) != paced.rend()) return;
  paced.push_back(sender_->id);
  sender_->pause();
  ++counters_.pacings;
  if (congested.times_paced++ == 0) {
    spdlog::warn("the disk cannot keep up with the backlog of session {}: pacing its senders",
                 number(congested.id));
  }
}

}  // namespace spillway::realm
