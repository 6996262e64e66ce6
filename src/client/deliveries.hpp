// What stands behind the public Event and Invocation.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <spillway/client.hpp>
#include <string_view>
#include <utility>

#include "wamp/messages.hpp"

namespace spillway {

// It belongs to the client's thread.
struct Event::Impl {
  const wamp::Event& message;
  std::string_view subscribed_topic;
  // An earlier event's until `is_decoded`. Events that look alike then cost no allocation.
  wamp::Arguments& decoded;
  bool is_decoded = false;

  const wamp::Arguments& arguments();
};

// Any thread may call it.
class Invocation::Impl {
 public:
  Impl(std::weak_ptr<Client::Impl> session, RequestId request)
      : session_(std::move(session)), request_(request) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl();

  void reply(const Value& args, const Value& kwargs);
  // False if the call had its answer already.
  bool fail(const Error& error);
  bool progress(const Value& args, const Value& kwargs);

  RequestId request() const { return request_; }
  bool interrupted() const;
  void on_interrupt(std::function<void()> handler);
  // On the session's thread. It runs the handler.
  void interrupt();

  wamp::Arguments arguments;
  Value details = Value::object();

 private:
  // True for the first caller alone.
  bool claim_answer();

  std::weak_ptr<Client::Impl> session_;
  RequestId request_;
  std::atomic<bool> answered_ = false;
  std::atomic<bool> interrupted_ = false;
  std::mutex mutex_;  // guards the handler, and the changes of the two flags
  std::function<void()> on_interrupt_;
};

}  // namespace spillway
