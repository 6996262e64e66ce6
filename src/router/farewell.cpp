#include "router/farewell.hpp"

#include "realm/refusal.hpp"
#include "wamp/encoder.hpp"

namespace spillway::router {
namespace {

using policy::Farewell;
using transports::CloseReason;

FrameRef encode(Farewell farewell, std::uint64_t dropped, const policy::PeerInfo& peer) {
  if (farewell.kind == Farewell::Kind::none) return nullptr;
  // What the client cannot take is given up: first the sentence, then a reason that a killer chose.
  for (;;) {
    Value details = Value::object();
    if (!farewell.message.empty()) details["message"] = farewell.message;
    if (dropped > 0) details["dropped"] = dropped;
    FrameRef frame = farewell.kind == Farewell::Kind::abort
                         ? wamp::encode(peer.serializer, wamp::Abort{details, farewell.reason, {}})
                         : wamp::encode(peer.serializer, wamp::Goodbye{details, farewell.reason});
    if (frame && frame->size() <= peer.max_message) return frame;
    if (farewell.message.empty()) farewell.reason = realm::reason::kKilled;
    farewell.message.clear();
  }
}

CloseReason close_reason(const Farewell& farewell) {
  if (farewell.reason == realm::error::kProtocolViolation) return CloseReason::protocol_error;
  if (farewell.reason == realm::reason::kSystemShutdown) return CloseReason::going_away;
  if (farewell.reason == realm::reason::kSlowClient) return CloseReason::policy_violation;
  return CloseReason::normal;
}

}  // namespace

void close_with(transports::Transport& transport, const Farewell& farewell, std::uint64_t dropped) {
  transport.close(encode(farewell, dropped, transport.info()), close_reason(farewell));
}

}  // namespace spillway::router
