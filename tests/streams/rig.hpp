// A realm with streams on a real store. The test advances the clocks and flushes the store.
#pragma once

#include "store/sqlite/sqlite_store.hpp"
#include "streams/service.hpp"
#include "streams/test_store.hpp"
#include "support/realm_fixture.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::streams {

using test::FakeClient;
using test::json;

// Allows all but one topic.
struct AllBut : realm::AccessRights {
  explicit AllBut(std::string topic) : denied(std::move(topic)) {}
  bool allow(Action /*action*/, std::string_view uri) const override { return uri != denied; }
  std::string denied;
};

struct StreamsRig : test::RealmFixture {
  static constexpr std::int64_t kStartMs = 1'700'000'000'000;  // 2023-11-14T22:13:20Z

  // Advances in steps, because store callbacks must run between timers.
  void pass(Milliseconds time) {
    for (constexpr Milliseconds kStep{50}; time.count() > 0; time -= kStep) {
      clock.advance(std::min(time, kStep));
      store->flush();
    }
  }

  FakeClient& client(std::size_t max_message = 1 << 24, Serializer serializer = Serializer::json) {
    policy::PeerInfo info{"websocket", "test", serializer};
    info.max_message = max_message;
    FakeClient& joined = join(R"({"roles": {"subscriber": {}}})", info);
    for (const auto topic : {kOnEvent, kOnMessage, realm::kOnGap})
      joined.subscribe(std::string(topic));
    return joined;
  }

  // Makes a call, flushes the store, and returns the next message.
  Value request(FakeClient& caller, const std::string& uri, std::string_view args,
                const Value& kwargs) {
    caller.send_message({48, ++caller.last_request, Value::object(), uri, json(args), kwargs});
    await_answer(caller);
    return caller.next();
  }
  // Flushes the store, and gives a long answer the loop turns that it needs.
  void await_answer(const FakeClient& caller) {
    store->flush();
    for (int turn = 0; turn < 20 && caller.received_nothing(); ++turn) {
      clock.advance(std::chrono::microseconds{1});
      store->flush();
    }
  }
  // Makes a call under spillway., and does not wait.
  static void send(FakeClient& caller, const std::string& name, const Value& args,
                   const Value& kwargs = Value::object()) {
    caller.send_message(
        {48, ++caller.last_request, Value::object(), "spillway." + name, args, kwargs});
  }
  // The result of a procedure under spillway., or the URI of its error.
  Value call(FakeClient& caller, const std::string& name, std::string_view args,
             const Value& kwargs = Value::object()) {
    Value answer = request(caller, "spillway." + name, args, kwargs);
    REQUIRE_MESSAGE((answer[0] == 50 || answer[0] == 8), answer.dump());
    return answer[0] == 8 ? answer[4] : answer[3][0];
  }

  void publish(const std::string& topic, int count, const Value& options = Value::object()) {
    while (count-- > 0) publisher.publish(topic, Value::array({++published}), options);
    store->flush();
  }

  // The first argument of each event received.
  static Value received(FakeClient& subscriber) {
    Value values = Value::array();
    while (!subscriber.received_nothing()) values.push_back(subscriber.next_event_args()[0]);
    return values;
  }
  static Value each(const char* key, const Value& list) {
    Value values = Value::array();
    for (const Value& item : list) values.push_back(item.value(key, Value()));
    return values;
  }

  Milliseconds jumped{0};
  Instant start = clock.now();
  Settings settings{{{"orders", "order.", wamp::Match::prefix},
                     {"few", "few", wamp::Match::exact, {.max_events = 2}}}};
  test::ScratchDirectory scratch;
  store::DataDirectory directory{scratch.path(), false};
  std::unique_ptr<TestStore> store = std::make_unique<TestStore>(
      store::open_sqlite_store(directory, "realm1", true, [](const auto&) {}));
  Service service{realm, *store, settings, [this] {
                    return Time{Milliseconds{kStartMs} + jumped +
                                std::chrono::floor<Milliseconds>(clock.now() - start)};
                  }};
  FakeClient& publisher = join();
  int published = 0;
};

}  // namespace spillway::streams
