#include "cluster/nats/jetstream.hpp"

#include <doctest/doctest.h>

#include "policy/log.hpp"

namespace spillway::cluster::nats {
namespace {

// Keeps each request for the test to answer.
struct WaitingBus : Bus, Clock {
  Instant now() const override { return {}; }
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

  void refuse_with(int code) {
    const std::string reply = fmt::format(R"({{"error": {{"code": 400, "err_code": {}}}}})", code);
    const BusMessage message{.data = reply};
    std::exchange(waiting, nullptr)(&message);
  }

  Answer waiting;
};

TEST_CASE("a stream that other nodes are making at the same time is asked for again") {
  const auto trouble_if_creating_gives = [](int code) {
    WaitingBus bus;
    Timers timers(bus);
    JetStream jetstream(bus, timers);
    std::optional<Trouble::Kind> kind;
    jetstream.ensure_stream({"s"}, {},
                            [&](const ApiResult& result) { kind = result.error().trouble.kind; });
    bus.refuse_with(kNoSuchStream);
    bus.refuse_with(code);
    return kind;
  };
  constexpr int kSubjectsOverlap = 10065;
  CHECK(trouble_if_creating_gives(kStreamNameInUse) == Trouble::Kind::timeout);
  CHECK(trouble_if_creating_gives(kNoSuchStream) == Trouble::Kind::timeout);
  CHECK(trouble_if_creating_gives(kSubjectsOverlap) == Trouble::Kind::refused);
}

}  // namespace
}  // namespace spillway::cluster::nats
