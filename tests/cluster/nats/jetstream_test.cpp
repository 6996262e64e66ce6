#include "cluster/nats/jetstream.hpp"

#include <doctest/doctest.h>

#include "support/manual_clock.hpp"

namespace spillway::cluster::nats {
namespace {

// Keeps each request for the test to answer.
struct WaitingBus : Bus {
  std::optional<Trouble> trouble() const override { return {}; }
  std::size_t max_payload() const override { return 1024; }
  std::string new_inbox() override { return "inbox"; }
  void publish(const std::string& /*subject*/, std::string_view /*data*/,
               const std::string& /*reply*/) override {}
  std::unique_ptr<Subscription> subscribe(const std::string& /*subject*/,
                                          Handler /*handler*/) override {
    return nullptr;
  }
  void request(const std::string& /*subject*/, std::string_view /*data*/,
               const Headers& /*headers*/, Duration /*timeout*/, Answer answer) override {
    waiting = std::move(answer);
  }
  bool flush(const std::function<bool()>& done, Duration /*patience*/) override { return done(); }

  void answer_with(const Value& reply) {
    const std::string text = reply.dump();
    const BusMessage message{.data = text};
    REQUIRE(bool(waiting));
    std::exchange(waiting, nullptr)(&message);
  }

  Answer waiting;
};

Value api_error(int code) { return {{"error", {{"code", 400}, {"err_code", code}}}}; }

Value stream_made_at(std::string_view time) {
  return {{"created", time},
          {"config", {{"description", "Spillway log, format 1"}, {"num_replicas", 1}}}};
}

// What comes of ensuring a stream, if these are the server's replies.
std::string ensured_after(const std::vector<Value>& replies) {
  WaitingBus bus;
  test::ManualClock clock;
  JetStream jetstream(bus, clock.timers);
  std::string outcome = "no answer";
  jetstream.ensure_stream({.name = "s", .purpose = "log"}, {}, [&](const ApiResult& result) {
    outcome = result                                                  ? "there"
              : result.error().trouble.kind == Trouble::Kind::refused ? "refused"
                                                                      : "ask again";
  });
  for (const Value& reply : replies) bus.answer_with(reply);
  return outcome;
}

TEST_CASE("a stream that other nodes are making at the same time is used once it is whole") {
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

}  // namespace
}  // namespace spillway::cluster::nats
