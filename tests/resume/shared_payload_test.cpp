// A large event that matches many subscriptions of a resumable client is held once.
#include <set>

#include "resume/rig.hpp"

namespace spillway::test {
namespace {

constexpr std::size_t kPatterns = 20;
constexpr std::size_t kSharedSize = 50'000;

FakeClient& subscribe_to_prefixes(ResumeRig& rig) {
  FakeClient& client = rig.resumable();
  for (std::size_t length = 1; length <= kPatterns; ++length) {
    client.subscribe(std::string(length, 't'), {{"match", "prefix"}});
  }
  return client;
}

void publish_to_prefixes(ResumeRig& rig) {
  rig.login({}).publish(std::string(kPatterns, 't'), {std::string(kSharedSize, 'x')});
}

void check_held_once_and_read(ResumeRig& rig, FakeClient& client) {
  rig.settle();
  CHECK(rig.registry.context().memory.bytes() > kSharedSize);
  CHECK(rig.registry.context().memory.bytes() < 2 * kSharedSize);
  CHECK((rig.read(client) == Seen(kPatterns, std::string(kSharedSize, 'x'))));
  rig.advance(std::chrono::seconds(1));
  CHECK(rig.read(client).empty());
  CHECK(rig.registry.context().memory.bytes() < kSharedSize);
}

TEST_CASE("unconfirmed events count their base once") {
  ResumeRig rig;
  FakeClient& client = subscribe_to_prefixes(rig);
  publish_to_prefixes(rig);
  check_held_once_and_read(rig, client);
}

TEST_CASE("events that come back from the disk still share their base") {
  ResumeRig rig({.memory = kSharedSize});
  subscribe_to_prefixes(rig).disconnect();
  publish_to_prefixes(rig);
  REQUIRE(rig.spill.spilled > kPatterns / 2);
  FakeClient& client = subscribe_to_prefixes(rig);
  rig.settle();
  std::set<FrameRef> bases;
  for (std::size_t left = kPatterns; left > 0; rig.settle()) {
    REQUIRE_FALSE(client.received_nothing());
    const FrameRef frame = client.inbox.front();
    if (frame->kind() == FrameKind::checkpoint) {
      client.inbox.pop_front();
      rig.realm.on_confirmed(client.id, policy::checkpoint_in(frame->bytes()).value());
      continue;
    }
    bases.insert(frame->has_base() ? frame->base() : frame);
    CHECK(client.next_event_args()[0].get<std::string>().size() == kSharedSize);
    --left;
  }
  // The test's spill store copies the first frame, apart from the base of the others.
  CHECK(bases.size() == 2);
}

TEST_CASE("events that come back from the state file share a base again") {
  const ScratchDirectory scratch;
  const ResumeRig::Options options{.file = scratch.path() / "realm1.resume"};
  {
    ResumeRig rig(options);
    subscribe_to_prefixes(rig);
    publish_to_prefixes(rig);
    rig.stop();
  }
  ResumeRig rig(options);
  check_held_once_and_read(rig, subscribe_to_prefixes(rig));
}

}  // namespace
}  // namespace spillway::test
