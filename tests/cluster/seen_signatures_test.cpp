#include "cluster/seen_signatures.hpp"

#include <doctest/doctest.h>

#include "cluster/waiting_bus.hpp"
#include "support/manual_clock.hpp"
#include "support/nats_rig.hpp"

namespace spillway::cluster {
namespace {

SeenSignatures::Callback note_verdict_in(std::string& verdict) {
  return [&verdict](const Expected<bool>& is_new) {
    verdict = !is_new ? is_new.error().message : *is_new ? "new" : "seen";
  };
}

TEST_CASE("nodes share their signatures, and a signer that fills its part costs only itself") {
  const test::NatsServers servers;
  test::RealTimeLoop loop;
  const auto bus = loop.connect(servers.settings());
  SeenSignatures one(*bus, loop.timers, servers.settings(), {.per_signer = 2});
  SeenSignatures other(*bus, loop.timers, servers.settings(), {.per_signer = 2});
  const auto add = [&](SeenSignatures& node, std::string_view authid, std::string_view signature) {
    std::string verdict;
    node.add(authid, signature, note_verdict_in(verdict));
    loop.run_until([&] { return !verdict.empty(); });
    return verdict;
  };
  CHECK(add(one, "a.d a", "1") == "new");
  CHECK(add(other, "a.d a", "1") == "seen");
  CHECK(add(other, "a.d a", "2") == "new");
  CHECK(add(one, "a.d a", "3") == "the cluster remembers as many signed requests as it can");
  CHECK(add(one, "bob", "4") == "new");
  CHECK(add(other, "a.d a", "1") == "seen");
}

struct UnansweredSignature {
  UnansweredSignature() {
    signatures.add("ada", "1", note_verdict_in(verdict));
    confirm_stream();
  }

  void confirm_stream() {
    clock.advance(std::chrono::milliseconds(100));
    bus.answer_with(
        {{"config", {{"description", "Spillway signatures, format 1"}, {"num_replicas", 3}}}});
  }
  void fail_with(ClusterError::Kind kind) {
    REQUIRE(bool(bus.waiting));
    std::exchange(bus.waiting, nullptr)(ClusterError{kind, "no answer"});
  }

  WaitingBus bus;
  test::ManualClock clock;
  SeenSignatures signatures{bus, clock.timers, {}, {.pending = 1}};
  std::string verdict;
};

TEST_CASE_FIXTURE(UnansweredSignature, "a signature is sent again only if NATS cannot have it") {
  SUBCASE("while its stream has no leader") {
    fail_with(ClusterError::Kind::no_responders);
    confirm_stream();
    bus.answer_with({{"seq", 1}});
    CHECK(verdict == "new");
  }
  SUBCASE("but not for ever") {
    clock.advance(SeenSignatures::kTimeout);
    fail_with(ClusterError::Kind::no_responders);
    CHECK(verdict == "no answer");
  }
  SUBCASE("and not after a timeout") {
    fail_with(ClusterError::Kind::timeout);
    CHECK(verdict == "no answer");
  }
}

TEST_CASE_FIXTURE(UnansweredSignature, "only so many signatures wait for NATS") {
  std::string second;
  signatures.add("ada", "2", note_verdict_in(second));
  CHECK(second == "too many signed requests wait for NATS");
  bus.answer_with({{"seq", 1}});
  signatures.add("ada", "2", note_verdict_in(second));
  bus.answer_with({{"seq", 2}});
  CHECK(second == "new");
}

}  // namespace
}  // namespace spillway::cluster
