#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "base/thread_checker.hpp"
#include "support/outbox_rig.hpp"
#include "support/realm_fixture.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::test {
namespace {

#ifdef NDEBUG
static_assert(std::is_empty_v<ThreadChecker>);
#else

// Runs `use` in a child process.
bool aborts(const std::function<void()>& use) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_DUMPABLE, 0);
    ::close(STDERR_FILENO);
    std::signal(SIGABRT, SIG_DFL);
    use();
    ::_exit(0);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

TEST_CASE("another thread may use an object only before and after its event loop runs") {
  RealmFixture fixture;
  policy::MemoryBudget budget(1 << 20);
  policy::OutboxContext context{fixture.clock.timers, budget, nullptr};
  OutboxRig rig(context);
  std::function<void()> use;
  SUBCASE("a realm") {
    use = [&] { fixture.realm.on_disconnect(SessionId{1}); };
  }
  SUBCASE("an outbox") {
    use = [&] { rig.outbox.flush(); };
  }
  SUBCASE("timers") {
    use = [&] { fixture.clock.timers.run_due(); };
  }
  use();

  transports::EventLoop loop;
  std::promise<void> used;
  std::future<void> has_owner = used.get_future();
  loop.post([&] {
    use();
    used.set_value();
  });
  std::thread owner([&] { loop.run(); });
  has_owner.wait();
  CHECK(aborts(use));

  loop.stop();
  owner.join();
  CHECK_FALSE(aborts(use));
}

#endif

}  // namespace
}  // namespace spillway::test
