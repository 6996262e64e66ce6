#include <doctest/doctest.h>

#include <spillway/follower.hpp>
#include <spillway/router.hpp>

#include "support/scratch_directory.hpp"
#include "support/waiting.hpp"

namespace spillway::test {
namespace {

struct FollowedRouter {
  void start(const std::string& retention = "") {
    router.reset();
    router.emplace(RouterOptions{
        .config = "[[realm]]\n[[realm.stream]]\nname = 's'\ntopic = 't'\n" + retention,
        .listen = {url},
        .data_dir = scratch.path() / "data",
        .threads = 2});
  }
  void publish(int count) {
    Client client = router.value().connect();
    while (count-- > 0) client.publish("t", "x", {}, {.acknowledge = true});
  }
  FollowerOptions options() {
    return {.stream = "s",
            .on_event = [this](const StoredEvent& event) { seen.add(event.sequence); },
            .on_gap = gaps.sink(),
            .on_error =
                [this](const std::exception_ptr& error) {
                  errors.add(error_of([&] { std::rethrow_exception(error); }));
                },
            .first_pause = std::chrono::milliseconds{1},
            .longest_pause = std::chrono::milliseconds{20}};
  }

  using Sequences = std::vector<std::uint64_t>;
  ScratchDirectory scratch;
  std::string url = "unix://" + (scratch.path() / "socket").string();
  std::optional<Router> router;
  Collector<std::uint64_t> seen;
  Collector<Gap> gaps;
  Collector<std::string> errors;
};

TEST_CASE_FIXTURE(FollowedRouter, "a follower waits for its router, and resumes after a restart") {
  Follower follower(url, options());
  errors.first();
  start();
  publish(2);
  seen.wait_for(2);
  start();
  publish(2);
  CHECK(seen.wait_for(4) == Sequences{1, 2, 3, 4});
  follower.stop();
  CHECK(follower.position() == 4);
}

TEST_CASE_FIXTURE(FollowedRouter, "a follower gets an event again if its handler threw") {
  start();
  publish(3);
  FollowerOptions failing = options();
  failing.on_event = [this](const StoredEvent& event) {
    seen.add(event.sequence);
    if (seen.size() == 2) throw Error("app.error.not_now");
  };
  const Follower follower(
      [this](ClientOptions client) { return router.value().connect(std::move(client)); }, failing);
  CHECK(seen.wait_for(4) == Sequences{1, 2, 2, 3});
  CHECK(errors.first() == "app.error.not_now");
}

TEST_CASE_FIXTURE(FollowedRouter, "a follower reports a stream that is ahead of it or behind it") {
  start("max_events = 1");
  publish(4);
  FollowerOptions resuming = options();
  resuming.after = 1;
  const Follower overtaken(url, resuming);
  CHECK(gaps.first().dropped.value_or(0) == 2);
  CHECK(seen.first() == 4);
  resuming.after = 9;
  const Follower ahead(url, resuming);
  CHECK(errors.first() == "spillway.error.behind");
}

TEST_CASE_FIXTURE(FollowedRouter,
                  "a follower reports another stream that has passed its position") {
  const auto rename = [&](const char* from, const char* to) {
    router.reset();
    std::filesystem::rename(scratch.path() / from, scratch.path() / to);
  };
  start();
  publish(5);
  rename("data", "longer");
  start();
  publish(2);
  Collector<std::string> refusals;
  FollowerOptions watching = options();
  watching.on_error = [&](const std::exception_ptr& error) {
    const std::string uri = error_of([&] { std::rethrow_exception(error); });
    if (uri == "spillway.error.rewound") refusals.add(uri);
  };
  const Follower follower(url, watching);
  seen.wait_for(2);

  rename("data", "first");
  rename("longer", "data");
  start();
  refusals.first();
  CHECK(seen.size() == 2);

  rename("data", "longer");
  rename("first", "data");
  start();
  publish(1);
  CHECK(seen.wait_for(3) == Sequences{1, 2, 3});
}

}  // namespace
}  // namespace spillway::test
