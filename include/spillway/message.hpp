// What a Client hands to your code: events, invocations, results and notices.
//
// Wherever you give `args`, it is the list of positional arguments. Null stands for none, and any
// other value for a list of that one value. `kwargs` is a dictionary, or null for none.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/error.hpp>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace spillway {

// An event lasts for the call of its handler: copy what you keep. Its arguments are decoded when
// first asked for, which throws Error if a Value cannot hold them.
class Event {
 public:
  struct Impl;
  explicit Event(Impl& impl) : impl_(impl) {}
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // The topic that it was published to, also where the subscription is to a pattern.
  std::string_view topic() const;
  const Value& args() const;
  const Value& kwargs() const;
  const Value& details() const;
  std::uint64_t publication() const;

 private:
  Impl& impl_;
};

// A call to answer, at once or later, from any thread. Copies stand for the same call, and only
// the first answer counts. If the last copy goes without one, the caller gets an error.
class Invocation {
 public:
  class Impl;
  explicit Invocation(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  const Value& args() const;
  const Value& kwargs() const;
  const Value& details() const;

  // Neither minds a session that has ended. An answer that cannot be sent, such as one past the
  // router's size limit, throws Error and leaves the call open.
  void reply(const Value& args = {}, const Value& kwargs = {}) const;
  void fail(const Error& error) const;

  // Sends a progressive result, and throws as reply() does. False, with nothing sent, if the caller
  // asked for none, or the call has been answered or interrupted.
  bool progress(const Value& args = {}, const Value& kwargs = {}) const;

  // Whether the call was cancelled or timed out, or its caller or this session has left. The caller
  // may still be waiting for an answer, or for the last copy to go.
  bool interrupted() const;
  // Runs `handler` on the client's thread if the call is interrupted before it is answered. It
  // replaces an earlier handler. If the session is over by then, it runs at once on this thread.
  void on_interrupt(std::function<void()> handler) const;

 private:
  std::shared_ptr<Impl> impl_;
};

struct Result {
  Value args = Value::array();
  Value kwargs = Value::object();
  Value details = Value::object();

  // The first positional result, or null.
  Value value() const { return args.empty() ? Value() : args.front(); }
};

enum class CancelMode : std::uint8_t {
  skip,          // the call fails at once, and the callee is not told
  kill,          // the callee is interrupted, and the call ends with its answer
  kill_no_wait,  // the call fails at once, and the callee is interrupted
};

// A call under way. Copies stand for the same call, and dropping them does not cancel it.
class PendingCall {
 public:
  struct Impl;
  explicit PendingCall(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  // Waits for the result, or throws Error. Unlike a std::future, it works inside a handler.
  Result get() const;

  // Runs `handler` on the client's thread once get() would not wait. If the session is over by
  // then, it runs at once on this thread.
  void then(std::function<void(const PendingCall&)> handler) const;

  // Does not wait. Unless a result wins the race, get() then throws wamp.error.canceled.
  void cancel(CancelMode mode = CancelMode::kill_no_wait) const;

 private:
  std::shared_ptr<Impl> impl_;
};

// A request whose acknowledgement is under way. Copies stand for the same request, and dropping
// them changes nothing. Its methods behave as those of PendingCall do.
template <class T>
class PendingAck {
 public:
  PendingAck(PendingCall call, T (*read)(const PendingCall&))
      : call_(std::move(call)), read_(read) {}

  T get() const { return read_(call_); }

  void then(std::function<void(const PendingAck&)> handler) const {
    call_.then([handler = std::move(handler), read = read_](const PendingCall& call) {
      handler(PendingAck(call, read));
    });
  }

 private:
  PendingCall call_;
  T (*read_)(const PendingCall&);
};

// Events of one subscription that the router did not deliver, reported where they would have been.
struct Gap {
  std::string topic;                     // as subscribed to; empty if the gap covers all
  std::optional<std::uint64_t> dropped;  // absent where the router cannot know
  std::string reason;
  Value details;  // the whole notice
};

struct SessionEnd {
  std::string reason;  // a URI
  std::string message;
  std::uint64_t dropped = 0;  // events that were on their way, and that no handler will see
};

}  // namespace spillway
