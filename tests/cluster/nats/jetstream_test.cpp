#include "cluster/nats/jetstream.hpp"

#include <doctest/doctest.h>

#include "support/manual_clock.hpp"

namespace spillway::cluster::nats {
namespace {

// Keeps each request for the test to answer.
struct WaitingBus : Bus {
  std::optional<ClusterError> error() const override { return {}; }
  std::uint64_t connections() const override { return 1; }
  std::size_t max_payload() const override { return 1024; }
  std::string new_inbox() override { return "inbox"; }
  void publish(const std::string& /*subject*/, std::string_view /*data*/,
               const std::string& /*reply*/) override {}
  std::unique_ptr<Subscription> subscribe(const std::string& /*subject*/,
                                          Handler /*handler*/) override {
    return nullptr;
  }
  void request(const std::string& /*subject*/, std::string_view /*data*/,
               const Headers& /*headers*/, Duration /*timeout*/, Callback callback) override {
    waiting = std::move(callback);
  }
  bool flush(const std::function<bool()>& done, Duration /*timeout*/) override { return done(); }

  void answer_with(const Value& reply) {
    const std::string text = reply.dump();
    const BusMessage message{.data = text};
    REQUIRE(bool(waiting));
    std::exchange(waiting, nullptr)(&message);
  }

  Callback waiting;
};

Value api_error(int code) { return {{"error", {{"code", 400}, {"err_code", code}}}}; }

Value stream_made_at(std::string_view time) {
  return {{"created", time},
          {"config", {{"description", "Spillway log, format 1"}, {"num_replicas", 1}}}};
}

// The outcome of ensure_stream() when the server sends these replies.
std::string ensured_after(const std::vector<Value>& replies) {
  WaitingBus bus;
  test::ManualClock clock;
  JetStream jetstream(bus, clock.timers);
  std::string outcome = "no answer";
  jetstream.ensure_stream({.name = "s", .purpose = "log"}, {}, [&](const ApiResult& result) {
    outcome = result                                                     ? "there"
              : result.error().cause.kind == ClusterError::Kind::refused ? "refused"
                                                                         : "ask again";
  });
  for (const Value& reply : replies) bus.answer_with(reply);
  return outcome;
}

TEST_CASE("a stream that other nodes are creating concurrently is used once it is complete") {
  const Value absent = api_error(kNoSuchStream);
  const Value overlap = api_error(10065);
  const Value half_made = stream_made_at("0001-01-01T00:00:00Z");
  const Value whole = stream_made_at("2026-01-01T00:00:00Z");
  CHECK(ensured_after({whole}) == "there");
  CHECK(ensured_after({half_made}) == "ask again");
  CHECK(ensured_after({absent, whole}) == "there");
  CHECK(ensured_after({absent, half_made}) == "ask again");
  CHECK(ensured_after({absent, api_error(kStreamNameInUse)}) == "ask again");
  CHECK(ensured_after({absent, absent}) == "ask again");
  CHECK(ensured_after({absent, overlap, whole}) == "there");
  CHECK(ensured_after({absent, overlap, half_made}) == "ask again");
  CHECK(ensured_after({absent, overlap, absent}) == "refused");
}

ApiError error_from(int status, int code, std::string_view description = "") {
  const Value error{{"code", status}, {"err_code", code}, {"description", description}};
  return parse_api_reply(Value{{"error", error}}.dump()).error();
}

TEST_CASE("a transient JetStream error is not a refusal") {
  CHECK(error_from(429, 10167).cause.kind == ClusterError::Kind::timeout);
  CHECK(error_from(400, 10124).cause.kind == ClusterError::Kind::timeout);
  CHECK(error_from(503, 10008).cause.kind == ClusterError::Kind::timeout);
  CHECK(error_from(400, 10054).cause.kind == ClusterError::Kind::refused);
}

TEST_CASE("every JetStream error for full storage is recognised") {
  CHECK(error_from(400, 10002).is_full);
  CHECK(error_from(503, 10023).is_full);
  CHECK(error_from(500, 10047).is_full);
  CHECK(error_from(503, 10077, "maximum bytes exceeded").is_full);
  CHECK(error_from(400, 10005, "no suitable peers for placement, insufficient storage").is_full);
  CHECK_FALSE(error_from(503, 10077, "store is closed").is_full);
  CHECK_FALSE(error_from(400, 10005, "no suitable peers for placement, peer offline").is_full);
}

TEST_CASE("a missing reply after a full error counts as full, until a write succeeds") {
  WaitingBus bus;
  test::ManualClock clock;
  JetStream jetstream(bus, clock.timers);
  bool is_full = false;
  const auto store = [&] {
    jetstream.store("s", "", {}, {},
                    [&](const ApiResult& result) { is_full = !result && result.error().is_full; });
  };
  const auto store_in_vain = [&] {
    store();
    std::exchange(bus.waiting,
                  nullptr)(ClusterError{ClusterError::Kind::no_responders, "nothing listens"});
    return is_full;
  };
  CHECK_FALSE(store_in_vain());
  store();
  bus.answer_with(api_error(10023));
  CHECK(store_in_vain());
  store();
  bus.answer_with({{"seq", 1}});
  CHECK_FALSE(store_in_vain());
}

}  // namespace
}  // namespace spillway::cluster::nats
