// The private implementations of the public Event and Invocation.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <spillway/client.hpp>
#include <string_view>
#include <utility>

#include "client/connection.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway {

// Owned by the client's thread.
struct Event::Impl {
  static const Impl& of(const Event& event) { return event.impl_; }

  const wamp::Event& message;
  std::string_view subscribed_topic;
  // Holds an earlier event's arguments until `is_decoded` is set. Reusing that memory lets events
  // of the same shape decode without allocating.
  wamp::Arguments& decoded;
  bool is_decoded = false;

  const wamp::Arguments& arguments();
};

// Any thread may call it.
class Invocation::Impl {
 public:
  Impl(std::weak_ptr<Client::Impl> session, std::weak_ptr<client::Connection> connection,
       RequestId request)
      : session_(std::move(session)), connection_(std::move(connection)), request_(request) {}
  ~Impl();

  void reply(const Value& args, const Value& kwargs);
  // Returns false if the call was already answered.
  bool fail(const Error& error);
  bool progress(const Value& args, const Value& kwargs);

  RequestId request() const { return request_; }
  bool interrupted() const;
  void on_interrupt(std::function<void()> handler);
  // Marks the call as interrupted and runs the interrupt handler. Called on the session's thread.
  void interrupt();

  wamp::Arguments arguments;
  Value details = Value::object();

 private:
  // Returns true only the first time, so that a call is answered once.
  bool claim_answer();

  std::weak_ptr<Client::Impl> session_;
  std::weak_ptr<client::Connection> connection_;  // the only one that knows `request_`
  RequestId request_;
  std::atomic<bool> answered_ = false;
  std::atomic<bool> interrupted_ = false;
  std::mutex mutex_;  // guards on_interrupt_ and writes to the two flags
  std::function<void()> on_interrupt_;
};

}  // namespace spillway
