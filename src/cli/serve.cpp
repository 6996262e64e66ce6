#include "cli/serve.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "cli/control_socket.hpp"
#include "cli/service_manager.hpp"
#include "router/server.hpp"

namespace spillway::cli {
namespace {

// The usual soft limit, 1024, exists for select(), which nothing here uses.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return;
  const rlim_t soft = std::exchange(limit.rlim_cur, limit.rlim_max);
  if (::setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    spdlog::warn("the limit on open files stays at {}: {}", soft, errno_text());
  }
}

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : signals) sigaddset(&set, number);
  return set;
}

void exit_on_next_signal() {
  // The status that shells report for a process killed by a signal.
  const auto exit_at_once = [](int number) { std::_Exit(128 + number); };
  std::signal(SIGTERM, exit_at_once);
  std::signal(SIGINT, exit_at_once);
  const sigset_t stop = set_of({SIGTERM, SIGINT});
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
}

// Returns the signal that ends the router.
int reload_until_stopped(const Descriptor& signals, const std::optional<ControlSocket>& control,
                         const std::function<ReloadOutcome()>& reload) {
  while (true) {
    std::array<pollfd, 2> watched{
        {{signals.get(), POLLIN, 0}, {control ? control->descriptor() : -1, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if (signalfd_siginfo signal{}; ::read(signals.get(), &signal, sizeof signal) > 0) {
      if (signal.ssi_signo != SIGHUP) return static_cast<int>(signal.ssi_signo);
      static_cast<void>(reload());  // it logs the outcome
    } else if (watched[1].revents != 0) {
      control->answer(reload);
    }
  }
}

}  // namespace

void serve(config::Config config, const std::function<Expected<config::Config>()>& reread,
           const LogSettings& log_settings, const std::string& control_path) {
  // The router's threads inherit the mask, so only this thread receives these signals.
  const sigset_t awaited = set_of({SIGTERM, SIGINT, SIGHUP});
  ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
  const Descriptor signals(::signalfd(-1, &awaited, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals) throw std::system_error(errno, std::generic_category(), "signalfd");
  const ProcessLog log(log_settings);
  raise_descriptor_limit();

  // Bind now, so that a reload request during start-up waits instead of failing.
  std::optional<ControlSocket> control;
  if (!control_path.empty()) control.emplace(control_path);
  if (config.cluster) notify_starting(config.cluster->lease);
  const auto shutdown_timeout = config.shutdown_timeout;
  router::Server server{std::move(config), {}};
  spdlog::info("ready");
  notify_ready();

  const int number =
      reload_until_stopped(signals, control, [&] { return server.reload(reread()); });
  control.reset();
  notify_stopping(shutdown_timeout);
  exit_on_next_signal();
  spdlog::info("{}: shutting down; a second signal exits at once",
               number == SIGINT ? "SIGINT" : "SIGTERM");
  server.shutdown();
}

}  // namespace spillway::cli
