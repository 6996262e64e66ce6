// The threads that realms share.
#include "store/thread_pool.hpp"

#include <doctest/doctest.h>

#include <optional>

#include "support/blocking.hpp"

namespace spillway::store {
namespace {

TEST_CASE("a strand that always has more to do takes turns with the others") {
  ThreadPool pool(1);
  test::Latch latch;
  test::Collector<char> steps;
  ThreadPool::Strand busy(pool, [&] {
    latch.pass();
    steps.add('b');
    return steps.size() < 4;
  });
  ThreadPool::Strand other(pool, [&] {
    steps.add('o');
    return false;
  });
  busy.wake();
  latch.wait_for_arrival();
  other.wake();
  latch.open();
  CHECK(steps.wait_for(4) == std::vector{'b', 'o', 'b', 'b'});
}

TEST_CASE("a blocked strand holds up no other, and a wake during its step runs it again") {
  ThreadPool pool(3);
  test::Latch latch;
  test::Collector<char> steps;
  ThreadPool::Strand blocked(pool, [&] {
    steps.add('b');
    latch.pass();
    return false;
  });
  ThreadPool::Strand other(pool, [&] {
    steps.add('o');
    return false;
  });
  blocked.wake();
  latch.wait_for_arrival();
  blocked.wake();
  other.wake();
  CHECK(steps.wait_for(2) == std::vector{'b', 'o'});
  latch.open();
  CHECK(steps.wait_for(3).back() == 'b');
}

TEST_CASE("destroying a strand waits for its step") {
  ThreadPool pool(1);
  test::Latch latch;
  std::optional<ThreadPool::Strand> strand(std::in_place, pool, [&] {
    latch.pass();
    return true;
  });
  strand->wake();
  latch.wait_for_arrival();
  auto destroyed = test::run_until_blocked([&] { strand.reset(); });
  CHECK((destroyed.wait_for(std::chrono::seconds{0}) == std::future_status::timeout));
  latch.open();
  destroyed.get();
}

}  // namespace
}  // namespace spillway::store
