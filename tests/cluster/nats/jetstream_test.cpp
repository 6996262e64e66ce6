#include "cluster/nats/jetstream.hpp"

#include <doctest/doctest.h>

#include "cluster/waiting_bus.hpp"
#include "support/manual_clock.hpp"

namespace spillway::cluster::nats {
namespace {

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

// nats-server 2.9.10 crashes if one node reads a stream while another creates it.
TEST_CASE("a stream's storage is used only once this connection has seen the stream complete") {
  for (const std::string api : {"STREAM.MSG.GET.s", "STREAM.MSG.DELETE.s", "STREAM.UPDATE.s"}) {
    CAPTURE(api);
    WaitingBus bus;
    test::ManualClock clock;
    JetStream jetstream(bus, clock.timers);
    std::vector<int> failures;
    const auto call = [&] {
      jetstream.call(api, {}, {}, [&](const ApiResult& result) {
        if (!result) failures.push_back(result.error().code);
      });
    };
    const auto asked_for = [&](const std::vector<Value>& replies) {
      call();
      for (const Value& reply : replies) bus.answer_with(reply);
      return std::exchange(bus.asked, {});
    };
    const std::string check = "$JS.API.STREAM.INFO.s ";
    const std::string use = "$JS.API." + api + " ";
    const Value whole = stream_made_at("2026-01-01T00:00:00Z");
    const Value done = Value::object();
    CHECK(asked_for({whole, done}) == check + use);
    CHECK(asked_for({done}) == use);

    ++bus.connection;
    CHECK(asked_for({api_error(kNoSuchStream)}) == check);
    call();  // shares the next check
    CHECK(asked_for({stream_made_at("0001-01-01T00:00:00Z")}) == check);
    CHECK(failures == std::vector{kNoSuchStream, 0, 0});

    CHECK(asked_for({whole, api_error(kNoSuchStream)}) == check + use);
    call();
    jetstream.cancel_calls();
    bus.answer_with(whole);
    CHECK(bus.asked == check);
  }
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
