// A router that cannot start says why.
#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <spillway/router.hpp>

// The sanitizers need the address space that this takes away.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace spillway::test {
namespace {

// While it lasts, the address space has room for the stacks of two more threads.
class RoomForTwoThreads {
 public:
  RoomForTwoThreads() {
    constexpr rlim_t kStack = rlim_t{256} << 20;
    ::pthread_getattr_default_np(&usual_attributes_);
    pthread_attr_t large;
    ::pthread_attr_init(&large);
    ::pthread_attr_setstacksize(&large, kStack);
    ::pthread_setattr_default_np(&large);
    ::pthread_attr_destroy(&large);

    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlim_t used = pages * static_cast<rlim_t>(::sysconf(_SC_PAGESIZE));
    ::getrlimit(RLIMIT_AS, &usual_limit_);
    const rlimit tight{used + 3 * kStack - kStack / 8, usual_limit_.rlim_max};
    ::setrlimit(RLIMIT_AS, &tight);
  }
  RoomForTwoThreads(const RoomForTwoThreads&) = delete;
  RoomForTwoThreads& operator=(const RoomForTwoThreads&) = delete;
  ~RoomForTwoThreads() {
    ::setrlimit(RLIMIT_AS, &usual_limit_);
    ::pthread_setattr_default_np(&usual_attributes_);
    ::pthread_attr_destroy(&usual_attributes_);
  }

 private:
  pthread_attr_t usual_attributes_{};
  rlimit usual_limit_{};
};

TEST_CASE("a router that gets only some of its threads throws, and stops those") {
  const RoomForTwoThreads room;
  CHECK_THROWS_WITH(Router({.config = "overflow.disk = 0", .threads = 8}),
                    doctest::Contains("cannot start 8 threads"));
}

}  // namespace
}  // namespace spillway::test

#endif
