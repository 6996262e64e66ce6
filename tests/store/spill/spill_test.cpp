#include <fstream>

#include "spill_rig.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
constexpr std::uint64_t kMiB = 1 << 20;

void publish(SpillRig& spill, std::uint64_t count, std::size_t padding = 1000) {
  for (std::uint64_t serial = 1; serial <= count; ++serial) {
    const FrameRef frame = OutboxRig::event(1, serial, "", padding);
    for (OutboxRig& rig : spill.rigs) rig.outbox.push(frame);
    if (serial % 20 == 0 || serial == count) spill.settle();
  }
}

void check_receives_all(SpillRig& spill, OutboxRig& rig, std::uint64_t count) {
  rig.allow(count);
  spill.settle();
  REQUIRE(rig.received.size() == count);
  for (std::uint64_t index = 0; index < count; ++index)
    REQUIRE(rig.received[index][2] == index + 1);
}

TEST_CASE("a backlog past the memory budget comes back whole, and leaves no file") {
  SpillRig spill(20'000, 2 * kMiB);
  OutboxRig& rig = spill.add_outbox();
  CHECK_FALSE(std::filesystem::exists(spill.directory.path()));
  publish(spill, 500);
  spill.clock.advance(700ms);
  CHECK(spill.budget.used() <= 20'000);
  CHECK(rig.outbox.report().spilled_bytes > 480'000);
  CHECK(rig.outbox.report().oldest == 700ms);

  check_receives_all(spill, rig, 500);
  CHECK(rig.notices == std::vector<std::string>{"slow memory", "recovered 0"});
  CHECK(spill.bytes_in_files() == 0);
  CHECK(spill.budget.used() == 0);
}

TEST_CASE("an outbox without a sink spills, and its next sink gets everything in order") {
  SpillRig spill(20'000, 2 * kMiB);
  OutboxRig& rig = spill.add_outbox();
  rig.room = 500;
  rig.outbox.detach();
  publish(spill, 500);
  CHECK(rig.received.empty());
  CHECK(spill.budget.used() <= 20'000);
  CHECK(rig.outbox.report().spilled_bytes > 480'000);

  rig.outbox.attach(rig);
  check_receives_all(spill, rig, 500);
  CHECK(spill.bytes_in_files() == 0);
}

TEST_CASE("frames larger than a block and than a segment come back whole") {
  SpillRig spill(1000, 16 * kMiB);
  OutboxRig& rig = spill.add_outbox();
  publish(spill, 2, kMiB + 7);
  check_receives_all(spill, rig, 2);
  CHECK(rig.received[1][4][1].get<std::string>() == std::string(kMiB + 7, 'x'));
}

TEST_CASE("many stalled subscribers of one topic use the disk space of one") {
  SpillRig spill(50'000, 64 * kMiB);
  while (spill.rigs.size() < 30) spill.add_outbox();
  publish(spill, 300);
  CHECK(spill.bytes_in_files() > 200'000);
  CHECK(spill.bytes_in_files() < 320'000);
  for (OutboxRig& rig : spill.rigs) check_receives_all(spill, rig, 300);
}

TEST_CASE("past the disk budget, the session that holds all that another does, and more, goes") {
  SpillRig spill(1000, 400'000);
  OutboxRig& early = spill.add_outbox();
  publish(spill, 200);
  OutboxRig& late = spill.add_outbox();
  publish(spill, 300);
  CHECK(early.notices.back() == "evicted disk_budget");
  CHECK(spill.bytes_in_files() <= 400'000);
  check_receives_all(spill, late, 300);
}

TEST_CASE(
    "past the disk budget, a large parked backlog goes before an older one that has a client") {
  SpillRig spill(1000, 400'000);
  OutboxRig& live = spill.add_outbox();
  publish(spill, 100);
  OutboxRig& parked = spill.add_outbox();
  parked.outbox.detach();
  for (std::uint64_t serial = 1; serial <= 350; ++serial) {
    parked.push(OutboxRig::event(2, serial, "", 1000));
    spill.settle();
  }
  CHECK(parked.notices.back() == "evicted disk_budget");
  check_receives_all(spill, live, 100);
}

// Each outbox gets events of its own, of the given size, so that their records are interleaved.
void publish_to_each(SpillRig& spill, std::uint64_t count,
                     const std::vector<std::size_t>& paddings) {
  for (std::uint64_t serial = 1; serial <= count; ++serial) {
    for (std::size_t index = 0; index < paddings.size(); ++index) {
      spill.rigs[index].push(OutboxRig::event(index + 1, serial, "", paddings[index]));
    }
    spill.settle();
  }
}

TEST_CASE(
    "the session that fills the disk goes, and a small backlog among its records frees them") {
  SpillRig spill(0, 400'000);
  OutboxRig& small = spill.add_outbox();
  OutboxRig& large = spill.add_outbox();
  SUBCASE("with a client") {}
  SUBCASE("parked") { small.outbox.detach(); }
  publish_to_each(spill, 500, {30, 1000});
  CHECK(large.notices.back() == "evicted disk_budget");
  CHECK(small.outbox.report().spilled_bytes > 20'000);
  CHECK(spill.bytes_in_files() < 40'000);
  CHECK(spill.log.disk_bytes() < 40'000);
  small.outbox.attach(small);
  check_receives_all(spill, small, 500);
  CHECK(spill.bytes_in_files() == 0);
  CHECK(spill.log.disk_bytes() == 0);
}

TEST_CASE("large backlogs go largest first, and only as many as are needed") {
  const auto evicted_after = [](std::uint64_t count) {
    SpillRig spill(0, 400'000);
    while (spill.rigs.size() < 4) spill.add_outbox();
    publish_to_each(spill, count, {1000, 3000, 100, 2000});
    CHECK(spill.log.disk_bytes() <= 400'000);
    std::string evicted;
    for (OutboxRig& rig : spill.rigs) {
      evicted += rig.evicted ? 'x' : '-';
      if (!rig.evicted) check_receives_all(spill, rig, count);
    }
    return evicted;
  };
  CHECK(evicted_after(60) == "----");
  CHECK(evicted_after(110) == "-x--");
  CHECK(evicted_after(300) == "-x-x");
}

TEST_CASE("of many that hold the same records all go, and no smaller one with them") {
  SpillRig spill(0, 400'000);
  OutboxRig& small = spill.add_outbox();
  while (spill.rigs.size() < 21) spill.add_outbox();
  for (std::uint64_t serial = 1; serial <= 100; ++serial) {
    small.push(OutboxRig::event(1, serial, "", 500));
    const FrameRef frame = OutboxRig::event(2, serial, "", 5000);
    for (std::size_t index = 1; index < spill.rigs.size(); ++index) spill.rigs[index].push(frame);
    spill.settle();
  }
  CHECK(std::ranges::count(spill.rigs, true, &OutboxRig::evicted) == 20);
  check_receives_all(spill, small, 100);
}

TEST_CASE("what a reader has left behind among a small backlog's records evicts nobody") {
  SpillRig spill(0, 400'000);
  OutboxRig& small = spill.add_outbox();
  OutboxRig& reader = spill.add_outbox();
  for (std::uint64_t serial = 1; serial <= 1000; ++serial) {
    small.push(OutboxRig::event(1, serial, "", 30));
    reader.push(OutboxRig::event(2, serial, "", 2000));
    if (serial % 50 == 0) reader.allow(50);
    spill.settle();
  }
  CHECK(reader.received.size() == 1000);
  CHECK(spill.log.disk_bytes() <= 400'000);
  check_receives_all(spill, small, 1000);
}

TEST_CASE("a base is on disk once, and in memory once when it comes back") {
  constexpr std::uint64_t kEvents = 6;
  constexpr std::size_t kPadding = 100'000;
  // The backlogs spill one after the other, and each event fills a segment.
  SpillRig spill(0, kMiB);
  std::vector<FrameRef> bases;
  while (bases.size() < kEvents)
    bases.push_back(OutboxRig::event(1, bases.size() + 1, "", kPadding));
  for (std::uint64_t id = 1; id <= 30; ++id) {
    OutboxRig& rig = spill.add_outbox();
    for (const FrameRef& base : bases) rig.push(id == 7 ? base : OutboxRig::sharing(base, id));
    spill.settle();
  }
  CHECK(spill.bytes_in_files() > kEvents * kPadding);
  CHECK(spill.bytes_in_files() < (kEvents + 1) * kPadding);

  for (OutboxRig& rig : spill.rigs) rig.allow(1);
  spill.settle();
  CHECK(spill.budget.used() < 2 * kPadding);
  for (std::uint64_t id = 1; id <= 30; ++id) {
    OutboxRig& rig = spill.rigs[id - 1];
    check_receives_all(spill, rig, kEvents);
    CHECK(rig.received.back()[1] == (id == 7 ? 1 : id));
    CHECK(rig.received.back()[4][1].get<std::string>().size() == kPadding);
  }
  CHECK(spill.bytes_in_files() == 0);
  CHECK(spill.budget.used() == 0);
}

TEST_CASE("compaction keeps a base that only heads need") {
  SpillRig spill(0, 400'000);
  OutboxRig& small = spill.add_outbox();
  OutboxRig& large = spill.add_outbox();
  for (std::uint64_t serial = 1; serial <= 50; ++serial) {
    const FrameRef base = OutboxRig::event(1, serial, "", 3000);
    large.push(OutboxRig::event(3, serial, "", 9000));
    large.push(base);
    small.push(OutboxRig::sharing(base, 2));
    spill.settle();
  }
  CHECK(large.evicted);
  CHECK(spill.bytes_in_files() < 170'000);
  check_receives_all(spill, small, 50);
}

TEST_CASE("a failed compaction is a disk error for those who hold that segment") {
  SpillRig spill(0, 400'000);
  OutboxRig& small = spill.add_outbox();
  spill.add_outbox();
  publish_to_each(spill, 300, {30, 1000});
  std::filesystem::remove(spill.oldest_file());
  publish_to_each(spill, 200, {30, 1000});
  CHECK(small.notices.back() == "evicted disk_error");
  CHECK(spill.log.disk_bytes() == 0);
}

TEST_CASE("a damaged reference to a base is an error") {
  const ScratchDirectory scratch;
  store::DataDirectory directory(scratch.path(), false);
  const FrameRef base = OutboxRig::event(1, 1, "", 100);
  const FrameRef head = OutboxRig::sharing(base, 2);
  const auto begin = static_cast<std::uint32_t>(store::record_size(*base));
  const store::Run run{begin, begin + static_cast<std::uint32_t>(store::record_size(*head))};
  for (const std::uint32_t offset : {0U, 7U, begin, 1'000'000U}) {
    store::DiskSegmentFiles files(directory);
    REQUIRE_FALSE(files.write(0, 0, std::array{base, store::head_record(*head, offset)},
                              store::WritePath::cached));
    CHECK(static_cast<bool>(files.read(0, {&run, 1}, 1000)) == (offset == 0));
  }
}

TEST_CASE("a lagging disk congests a spilling backlog") {
  SpillRig spill(1000, 64 * kMiB);
  OutboxRig& rig = spill.add_outbox();
  std::uint64_t count = 0;
  while (!rig.congested && count < 100) rig.push(OutboxRig::event(1, ++count, "", kMiB / 2));
  REQUIRE(rig.congested);

  SUBCASE("until it catches up") {
    spill.settle();
    CHECK_FALSE(rig.congested);
    CHECK(rig.outbox.report().queued_events == count);
  }
  SUBCASE("and evicts the session after five seconds without progress") {
    spill.clock.advance(4900ms);
    rig.flush_all();
    CHECK_FALSE(rig.evicted);
    spill.clock.advance(200ms);
    rig.flush_all();
    CHECK(rig.notices.back() == "evicted disk_stalled");
    CHECK_FALSE(rig.congested);
  }
}

TEST_CASE("once the disk has throttled a sender, the rest of that spill is cached") {
  SpillRig spill(1000, 64 * kMiB);
  OutboxRig& rig = spill.add_outbox();
  std::uint64_t count = 0;
  const auto push = [&] { rig.push(OutboxRig::event(1, ++count, "", kMiB / 2)); };
  const auto path_of_next = [&] {
    push();
    spill.settle();
    return spill.files.last_path;
  };
  CHECK(path_of_next() == store::WritePath::direct);
  CHECK(path_of_next() == store::WritePath::direct);

  while (!rig.congested && count < 100) push();
  spill.settle();
  CHECK(path_of_next() == store::WritePath::cached);

  check_receives_all(spill, rig, count);
  CHECK(path_of_next() == store::WritePath::direct);
}

TEST_CASE("an event that would keep a slow disk busy for long goes through the page cache") {
  SpillRig spill(1000, 64 * kMiB);
  spill.add_outbox().push(Frame::copy_of(std::string(17 * kMiB, 'x'), {FrameKind::event}));
  spill.settle();
  CHECK(spill.files.last_path == store::WritePath::cached);
}

TEST_CASE("a disk error evicts the spilling session, and the next one can spill again") {
  SpillRig spill(1000, 64 * kMiB);
  OutboxRig& rig = spill.add_outbox();
  SUBCASE("on writing") {
    std::ofstream(spill.directory.path()) << "a file in the directory's place";
    publish(spill, 20);
    std::filesystem::remove(spill.directory.path());
  }
  SUBCASE("on reading") {
    publish(spill, 20);
    std::filesystem::remove_all(spill.directory.spill_path());
    rig.allow(20);
    spill.settle();
  }
  CHECK(rig.notices.back() == "evicted disk_error");
  CHECK(rig.outbox.report().dropped == 20);

  OutboxRig& next = spill.add_outbox();
  publish(spill, 20);
  check_receives_all(spill, next, 20);
}

TEST_CASE("a claim removes the spill files of a crash, and nothing else") {
  const ScratchDirectory scratch;
  std::filesystem::create_directory(scratch.path() / "spill");
  std::ofstream(scratch.path() / "spill/0.spill") << "old";
  std::ofstream(scratch.path() / "spill/notes.txt") << "kept";
  const store::DataDirectory directory(scratch.path(), false);
  CHECK_FALSE(std::filesystem::exists(scratch.path() / "spill/0.spill"));
  CHECK(std::filesystem::exists(scratch.path() / "spill/notes.txt"));
}

TEST_CASE("a data directory has one router at a time, even before it exists") {
  const ScratchDirectory scratch;
  for (const auto& path : {scratch.path(), scratch.path() / "later"}) {
    {
      const store::DataDirectory first(path, true);
      CHECK_THROWS_WITH(store::DataDirectory(path / ".", true),
                        doctest::Contains("another router"));
    }
    CHECK_NOTHROW(store::DataDirectory(path, true));
  }
}

}  // namespace
}  // namespace spillway::test
