// A session's outgoing side. It encodes messages, numbers requests in wire order, and tracks those
// that await a reply. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client/packed_arguments.hpp"
#include "client/request.hpp"
#include "transports/client_channel.hpp"
#include "wamp/codec/encoder.hpp"

namespace spillway::client {

class Sender {
 public:
  explicit Sender(transports::ClientChannel& channel) : channel_(channel) {}

  // Both throw Error for a message that cannot be encoded or is too large.
  PackedArguments pack(const Value& args, const Value& kwargs) const {
    return {channel_.serializer(), args, kwargs};
  }
  FrameRef encode(const wamp::Message& message) const {
    return checked(wamp::encode(channel_.serializer(), message));
  }

  // Gives the message the next request id and sends it, or throws Error. `awaiting` is null if no
  // reply is expected.
  template <class RequestMessage>
  void send(RequestMessage message, const std::shared_ptr<Request>& awaiting) {
    const std::lock_guard lock(wire_mutex_);
    message.request = next_id(last_id_);
    send_next(checked(wamp::encode(channel_.serializer(), std::move(message))), awaiting);
  }

  // Restarts a request's timeout and returns the request, or null for an unknown id.
  std::shared_ptr<Request> restart_timeout(RequestId id);

  // These remove the requests that they return. take() returns null for an unknown id.
  std::shared_ptr<Request> take(RequestId id);
  std::vector<std::shared_ptr<Request>> take_overdue(Instant now);
  // The channel must already be closed, so that no request is added afterwards.
  std::vector<std::shared_ptr<Request>> take_all();

  Instant next_deadline() const;

 private:
  FrameRef checked(FrameRef frame) const;
  void send_next(FrameRef frame, const std::shared_ptr<Request>& awaiting);
  void remember(const std::shared_ptr<Request>& request);

  transports::ClientChannel& channel_;

  // Held while a send blocks on the router, which is why the table has a separate lock.
  std::mutex wire_mutex_;
  RequestId last_id_{};

  mutable std::mutex table_mutex_;
  std::unordered_map<RequestId, std::shared_ptr<Request>> awaiting_;
  std::set<std::pair<Instant, RequestId>> deadlines_;
};

}  // namespace spillway::client
