// A fake router that the test drives message by message, in JSON. Owned by the test's thread.
#pragma once

#include <doctest/doctest.h>

#include <deque>
#include <future>
#include <memory>
#include <spillway/client.hpp>

#include "client/connect.hpp"
#include "support/waiting.hpp"
#include "transports/client_channel.hpp"
#include "transports/io/frame_pipe.hpp"

namespace spillway::test {

template <class Action>
auto in_background(Action action) {
  return std::async(std::launch::async, std::move(action));
}

class ScriptedRouter {
 public:
  static constexpr std::size_t kMaxMessage = 4096;

  ScriptedRouter() {
    pipe->set_notifier([this] { notifications_.add(true); });
  }
  ScriptedRouter(const ScriptedRouter&) = delete;
  ScriptedRouter& operator=(const ScriptedRouter&) = delete;
  ~ScriptedRouter() { pipe->set_notifier({}); }

  Client connect(ClientOptions options = {}, bool send_policy = true) const {
    return client::connect(
        std::make_unique<transports::ClientChannel>(pipe, Serializer::json, kMaxMessage),
        std::move(options), send_policy);
  }

  Client join(ClientOptions options = {}) {
    send("[2, 77, {}]");
    Client client = connect(std::move(options));
    hello = next();
    return client;
  }

  void send(std::string_view text) const {
    const FrameRef frame = Frame::copy_of(text);
    REQUIRE(pipe->offer({&frame, 1}) == 1);
  }

  void hang_up() const { pipe->end(nullptr, "the script is over"); }

  // The client's next message.
  Value next() {
    while (received_.empty()) {
      const std::size_t notifications = notifications_.size();
      pipe->rearm_notifier();
      std::vector<FrameRef> frames;
      pipe->take(frames);
      for (const FrameRef& frame : frames) received_.push_back(Value::parse(frame->bytes()));
      if (received_.empty()) notifications_.wait_for(notifications + 1);
    }
    Value message = std::move(received_.front());
    received_.pop_front();
    return message;
  }

  // Expects a request of `type`, and answers it with the type after that.
  void grant(int type, std::optional<int> id = {}) {
    const Value request = next();
    REQUIRE(request[0] == type);
    send((id ? Value{type + 1, request[1], *id} : Value{type + 1, request[1]}).dump());
  }

  Subscription subscribe(Client& client, int id, std::function<void(const Event&)> handler) {
    auto subscribed = in_background([&] { return client.subscribe("news", std::move(handler)); });
    grant(32, id);
    return subscribed.get();
  }

  Registration serve(Client& client, int id, std::function<void(const Invocation&)> handler) {
    auto registered =
        in_background([&] { return client.register_procedure("work", std::move(handler)); });
    grant(64, id);
    return registered.get();
  }

  void send_event(int subscription, int value) const {
    send(Value{36, subscription, 1, Value::object(), Value::array({value})}.dump());
  }

  std::shared_ptr<transports::FramePipe> pipe = std::make_shared<transports::FramePipe>();
  Value hello;

 private:
  Collector<bool> notifications_;
  std::deque<Value> received_;
};

}  // namespace spillway::test
