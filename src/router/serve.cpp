#include "router/serve.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <system_error>

#include "policy/log.hpp"
#include "router/server.hpp"

namespace spillway::router {
namespace {

// The usual soft limit, 1024, exists for select(), which nothing here uses.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return;
  const rlim_t soft = std::exchange(limit.rlim_cur, limit.rlim_max);
  if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    spdlog::warn("the limit on open files stays at {}: {}", soft,
                 std::generic_category().message(errno));
  }
}

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  return set;
}

void exit_on_next_signal() {
  // The status that a shell gives to a process that a signal ended.
  const auto exit_at_once = [](int number) { std::_Exit(128 + number); };
  std::signal(SIGTERM, exit_at_once);
  std::signal(SIGINT, exit_at_once);
  const sigset_t stop = set_of({SIGTERM, SIGINT});
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
}

}  // namespace

void serve(Config config, const std::function<Expected<Config>()>& reread,
           const LogSettings& log_settings) {
  // The router's threads inherit the mask, which leaves these signals to this one.
  const sigset_t awaited = set_of({SIGTERM, SIGINT, SIGHUP});
  ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  const ProcessLog log(log_settings);
  raise_descriptor_limit();

  Server server{std::move(config), {}};
  spdlog::info("ready");

  int number = 0;
  while (::sigwait(&awaited, &number) == 0 && number == SIGHUP) {
    static_cast<void>(server.reload(reread()));  // it logs the outcome
  }
  exit_on_next_signal();
  spdlog::info("{}: shutting down; a second signal exits at once",
               number == SIGINT ? "SIGINT" : "SIGTERM");
  server.shutdown();
}

}  // namespace spillway::router
