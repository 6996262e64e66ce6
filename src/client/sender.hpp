// A session's way out: encodes messages, numbers requests in the order that they reach the wire,
// and remembers those that await an answer. Any thread may call it.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "client/packed_arguments.hpp"
#include "client/request.hpp"
#include "transports/channel.hpp"
#include "wamp/encoder.hpp"

namespace spillway::client {

class Sender {
 public:
  explicit Sender(transports::Channel& channel) : channel_(channel) {}

  // Both throw Error for what the connection cannot carry.
  PackedArguments pack(const Value& args, const Value& kwargs) const {
    return {channel_.serializer(), args, kwargs};
  }
  FrameRef encode(const wamp::Message& message) const {
    return checked(wamp::encode(channel_.serializer(), message));
  }

  // Gives the message the next request id and sends it, or throws Error. `awaiting` is null where
  // no answer is due.
  template <class RequestMessage>
  void send(RequestMessage message, const std::shared_ptr<Request>& awaiting) {
    const std::lock_guard lock(wire_mutex_);
    message.request = next_id(last_id_);
    send_next(checked(wamp::encode(channel_.serializer(), std::move(message))), awaiting);
  }

  // Starts the timeout of a request anew, and returns it. Null for an unknown id.
  std::shared_ptr<Request> renew(RequestId id);

  // Each of these forgets what it returns. The first returns null for an unknown id.
  std::shared_ptr<Request> take(RequestId id);
  std::vector<std::shared_ptr<Request>> take_overdue(Instant now);
  // The channel must be closed by then, so that no request follows.
  std::vector<std::shared_ptr<Request>> take_all();

  Instant next_deadline() const;

 private:
  FrameRef checked(FrameRef frame) const;
  void send_next(FrameRef frame, const std::shared_ptr<Request>& awaiting);
  void remember(const std::shared_ptr<Request>& request);

  transports::Channel& channel_;

  // Held while waiting for the router to read, which is why the table has a lock of its own.
  std::mutex wire_mutex_;
  RequestId last_id_{};

  mutable std::mutex table_mutex_;
  std::unordered_map<RequestId, std::shared_ptr<Request>> awaiting_;
  std::set<std::pair<Instant, RequestId>> deadlines_;
};

}  // namespace spillway::client
