// Spill files whose bytes change on disk.
#include <fstream>
#include <random>

#include "spill_rig.hpp"

namespace spillway::test {
namespace {

// One client, whose whole backlog is in one spill file.
struct SpilledClient {
  explicit SpilledClient(const std::vector<FrameRef>& frames, bool wants_notices = true) {
    if (wants_notices) rig.outbox.enable_gap_notices(OutboxRig::kOnGap);
    for (const FrameRef& frame : frames) rig.outbox.push(frame);
    spill.settle();
    path = spill.oldest_file();
    std::ifstream file(path, std::ios::binary);
    bytes.assign(std::istreambuf_iterator<char>(file), {});
  }

  // What the client gets once `bytes` are the file.
  std::string receive() {
    std::ofstream(path, std::ios::binary) << bytes;
    rig.allow(1000);
    spill.settle();
    return rig.transcript();
  }
  void flip_in(const FrameRef& frame) { bytes.at(bytes.find(frame->parts().head)) ^= 1; }

  SpillRig spill{1, std::uint64_t{64} << 20};
  OutboxRig& rig = spill.add_outbox();
  std::filesystem::path path;
  std::string bytes;
};

std::vector<FrameRef> numbered_events(std::uint64_t count) {
  std::vector<FrameRef> frames;
  for (std::uint64_t n = 1; n <= count; ++n) frames.push_back(OutboxRig::event(1, n, "t", n));
  return frames;
}

TEST_CASE("a flipped byte anywhere in a spill file costs at most its own event") {
  const std::vector<FrameRef> frames = numbered_events(3);
  const std::size_t size = SpilledClient(numbered_events(3)).bytes.size();
  std::mt19937 random(size);
  std::size_t gaps = 0;
  for (std::size_t at = 0; at < size; ++at) {
    CAPTURE(at);
    SpilledClient client(numbered_events(3));  // a frame belongs to one spill log
    client.bytes[at] = static_cast<char>(client.bytes[at] ^ (1 << random() % 8));
    client.receive();
    REQUIRE(client.rig.received.size() == frames.size());
    std::uint64_t lost = 0;
    for (std::size_t n = 0; n < frames.size(); ++n) {
      const Value& message = client.rig.received[n];
      if (message == Value::parse(frames[n]->bytes())) continue;
      CHECK(message[4][0]["reason"] == "corrupt");
      CHECK(message[4][0]["dropped"] == 1);
      ++lost;
    }
    CHECK(lost <= 1);
    CHECK(client.rig.outbox.report().dropped == lost);
    CHECK(client.spill.bytes_in_files() == 0);
    gaps += lost;
  }
  CHECK(gaps > size / 2);
}

TEST_CASE("reading goes on behind a damaged stretch of a spill file, and counts what it held") {
  const std::vector<FrameRef> frames = numbered_events(6);
  SpilledClient client(frames);
  const std::size_t from = client.bytes.find(frames[1]->bytes()) - store::kRecordHeader;
  std::string expected = "e1 gapnull e5 e6";
  std::size_t to = client.bytes.find(frames[3]->bytes());
  SUBCASE("in the middle") {}
  SUBCASE("up to the end") {
    expected = "e1 gapnull";
    to = client.bytes.size();
  }
  client.bytes.replace(from, to - from, to - from, '\0');
  CHECK(client.receive() == expected);
  CHECK(client.rig.outbox.report().dropped == frames.size() + 1 - client.rig.received.size());
  CHECK(client.rig.outbox.empty());
  CHECK(client.spill.budget.used() == 0);
}

TEST_CASE("a corrupt payload is lost to each subscription that shares it") {
  const FrameRef large = OutboxRig::event(1, 1, "", 5000);
  SpilledClient client({large, OutboxRig::sharing(large, 2), OutboxRig::event(1, 2)});
  client.flip_in(large);
  CHECK(client.receive() == "gap1 gap1 e2");
}

TEST_CASE("the notice of a corrupt event waits until the client has subscribed to it") {
  const std::vector<FrameRef> events = numbered_events(2);
  SpilledClient client({events[0], OutboxRig::gap_switch(true), events[1]}, false);
  client.flip_in(events[0]);
  CHECK(client.receive() == "e2 gap1");
}

TEST_CASE("a corrupt reply ends the session, which could not go on without it") {
  const FrameRef reply = OutboxRig::reply(7);
  SpilledClient client({OutboxRig::event(1, 1), reply, OutboxRig::event(1, 2)});
  client.flip_in(reply);
  CHECK(client.receive() == "e1");
  CHECK(client.rig.notices.back() == "evicted disk_error");
}

}  // namespace
}  // namespace spillway::test
