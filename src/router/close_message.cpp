#include "router/close_message.hpp"

#include "realm/wamp_error.hpp"
#include "wamp/codec/encoder.hpp"

namespace spillway::router {
namespace {

using policy::CloseRequest;
using transports::CloseReason;

FrameRef encode(CloseRequest request, std::uint64_t dropped, const policy::PeerInfo& peer) {
  if (request.kind == CloseRequest::Kind::none || request.omits_message) return nullptr;
  // If the frame cannot be encoded or is too large, drop the message text first, and then the
  // custom reason of a kill.
  for (;;) {
    Value details = Value::object();
    if (!request.message.empty()) details["message"] = request.message;
    if (dropped > 0) details["dropped"] = dropped;
    FrameRef frame = request.kind == CloseRequest::Kind::abort
                         ? wamp::encode(peer.serializer, wamp::Abort{details, request.reason, {}})
                         : wamp::encode(peer.serializer, wamp::Goodbye{details, request.reason});
    if (frame && frame->size() <= peer.max_message) return frame;
    if (request.message.empty()) request.reason = realm::reason::kKilled;
    request.message.clear();
  }
}

CloseReason close_reason(const CloseRequest& request) {
  if (request.omits_message) {
    return request.reason == realm::reason::kSystemShutdown ? CloseReason::restart
                                                            : CloseReason::try_again_later;
  }
  if (request.reason == realm::error::kProtocolViolation) return CloseReason::protocol_error;
  if (request.reason == realm::reason::kSystemShutdown) return CloseReason::going_away;
  if (request.reason == realm::reason::kSlowClient) return CloseReason::policy_violation;
  return CloseReason::normal;
}

}  // namespace

void close_with(transports::Transport& transport, const CloseRequest& close_request,
                std::uint64_t dropped) {
  // Without a message, the close frame is the only place for the cause and the loss.
  std::string text = close_request.omits_message ? close_request.reason : "";
  if (!text.empty() && dropped > 0) text += ": dropped " + std::to_string(dropped);
  transport.close(encode(close_request, dropped, transport.info()), close_reason(close_request),
                  text);
}

bool try_write(transports::Transport& transport, const CloseRequest& close_request,
               std::uint64_t dropped) {
  const FrameRef frame = encode(close_request, dropped, transport.info());
  return transport.write({&frame, 1}) == 1;
}

}  // namespace spillway::router
