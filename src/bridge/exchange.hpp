// The publications or the call of one request, from its body to the body of its response. Not
// thread-safe.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/timers.hpp"
#include "bridge/request_body.hpp"
#include "transports/io/input_buffer.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::bridge {

class Exchange {
 public:
  // Where the request's body is to be appended.
  transports::InputBuffer& begin_body();
  std::string_view body();
  std::size_t held_bytes() const { return body_.size(); }

  // Call it once the body is whole. Nothing is sent unless all of it is valid.
  std::optional<Failure> start(Route route, const std::optional<std::string>& idempotency_key,
                               std::size_t max_nesting);

  bool has_message() const { return sent_ < parsed_.operations.size(); }
  // Roughly, for the rate limit.
  std::size_t next_size() const;
  std::string take_message();

  bool is_call() const { return route_ == Route::call; }
  // What the call's options ask for, or zero.
  Duration timeout() const { return timeout_; }

  // Ignores a message that answers nothing of this request.
  void on_answer(const wamp::Message& message);
  bool is_answered() const { return unanswered_ == 0; }
  // Frees all that the request held.
  std::string take_response();
  void clear();

 private:
  void record(RequestId request, std::string answer);

  transports::InputBuffer body_;  // behind a '['; freed once its last message is sent
  RequestBody parsed_;
  Route route_ = Route::publish;
  std::string key_;  // in base64
  Duration timeout_{};
  std::size_t sent_ = 0;
  std::size_t unanswered_ = 0;
  std::vector<std::string> answers_;
  std::uint64_t earlier_requests_ = 0;  // in this session
};

}  // namespace spillway::bridge
