// A test fixture: a realm without sockets, and fake clients that exchange JSON messages with it.
#pragma once

#include <doctest/doctest.h>

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "realm/realm.hpp"
#include "support/manual_clock.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::test {

inline Value json(std::string_view text) { return Value::parse(text); }

class FakeClient : public policy::Peer {
 public:
  FakeClient(realm::Realm& realm, policy::PeerInfo info) : realm_(realm), info_(std::move(info)) {
    id = realm_.open(*this);
  }

  void send_json(std::string_view text) {
    auto message = decoder_.decode(Serializer::json, text);
    REQUIRE_MESSAGE(message, message.error().message);
    realm_.receive(id, *message);
    if (settle) settle();
  }
  void send_message(const Value& message) { send_json(message.dump()); }
  void disconnect() {
    realm_.on_disconnect(id);
    if (settle) settle();
  }

  void catch_up() {
    stalled = false;
    for (const auto& waiting : std::exchange(producers, {})) {
      if (const auto producer = waiting.lock()) producer->on_low_watermark();
    }
  }

  // Removes and returns the oldest received message.
  Value next() {
    REQUIRE_FALSE(inbox.empty());
    const FrameRef frame = std::move(inbox.front());
    inbox.pop_front();
    if (info_.serializer == Serializer::msgpack) return Value::from_msgpack(frame->bytes());
    return json(frame->bytes());
  }
  bool received_nothing() const { return inbox.empty(); }

  // These expect the answer to be the next message.
  std::uint64_t subscribe(const std::string& topic, const Value& options = Value::object()) {
    return expect(33, ask(32, options, topic))[2];
  }
  std::uint64_t register_procedure(const std::string& procedure,
                                   const Value& options = Value::object()) {
    return expect(65, ask(64, options, procedure))[2];
  }
  // The first positional result, or null.
  Value call(const std::string& procedure, const Value& args = Value::array(),
             const Value& kwargs = Value::object()) {
    return expect(50, ask(48, Value::object(), procedure, args, kwargs))[3][0];
  }
  std::string call_error(const std::string& procedure, const Value& args = Value::array(),
                         const Value& kwargs = Value::object()) {
    return expect(8, ask(48, Value::object(), procedure, args, kwargs))[4];
  }
  void publish(const std::string& topic, const Value& args = Value::array(),
               const Value& options = Value::object()) {
    send_message({16, ++last_request, options, topic, args});
  }
  Value next_event_args() { return expect(36, next())[4]; }
  std::string next_error() { return expect(8, next())[4]; }

  template <class... Fields>
  Value ask(int type, const Fields&... fields) {
    send_message({type, ++last_request, fields...});
    return next();
  }

  const policy::PeerInfo& info() const override { return info_; }
  void send(const FrameRef& frame) override {
    CHECK_FALSE(close_request);
    inbox.push_back(frame);
  }
  void set_policy(const SlowClientPolicy& chosen) override { slow_client = chosen; }
  void pause(bool pausing) override { paused = pausing; }
  void report_backlog(std::function<void(const policy::BacklogReport&)> callback) override {
    callback(backlog);
  }
  void await_low_watermark(const std::weak_ptr<policy::Producer>& producer) override {
    producers.push_back(producer);
    if (!stalled) catch_up();
  }
  void close(policy::CloseRequest last) override { close_request = std::move(last); }

  std::function<void()> settle;  // called after each message, for an asynchronous realm
  SessionId id{};
  std::uint64_t last_request = 0;
  Value welcome;
  std::deque<FrameRef> inbox;
  SlowClientPolicy slow_client;
  policy::BacklogReport backlog;
  bool stalled = false;  // producers wait until catch_up()
  std::vector<std::weak_ptr<policy::Producer>> producers;
  bool paused = false;
  std::optional<policy::CloseRequest> close_request;

 private:
  static Value expect(int type, Value message) {
    REQUIRE_MESSAGE(message[0] == type, message.dump());
    return message;
  }

  realm::Realm& realm_;
  policy::PeerInfo info_;
  wamp::Decoder decoder_;
};

struct RealmFixture {
  explicit RealmFixture(realm::Settings settings = {})
      : realm(std::move(settings), limits, clock.timers) {}

  FakeClient& connect(policy::PeerInfo info = {"websocket", "test", Serializer::json}) {
    return clients.emplace_back(realm, std::move(info));
  }

  FakeClient& join(std::string_view details = R"({"roles": {"subscriber": {}}})",
                   policy::PeerInfo info = {"websocket", "test", Serializer::json}) {
    FakeClient& client = connect(std::move(info));
    client.send_message({1, "realm1", json(details)});
    client.welcome = client.next();
    REQUIRE(client.welcome[0] == 2);
    return client;
  }

  ManualClock clock;
  policy::Limits limits;
  std::list<FakeClient> clients;
  realm::Realm realm;
};

}  // namespace spillway::test
