#include "cluster/nats/reconnector.hpp"

#include <pthread.h>

#include <csignal>

#include "base/log.hpp"
#include "cluster/nats/server_version.hpp"

namespace spillway::cluster::nats {
namespace {

using std::chrono::milliseconds;

// Silence is counted in ticks, and not by the clock, so that a pause of this process is not
// mistaken for a dead server.
constexpr milliseconds kTick{200};
constexpr int kSilentTicks = 5;
constexpr milliseconds kFirstConnectTimeout{1000};
constexpr milliseconds kLaterConnectTimeout{2000};
constexpr milliseconds kConnectGrace{1000};
constexpr milliseconds kPauseBetweenRounds{100};
constexpr milliseconds kPauseAfterRefusal{1000};
constexpr milliseconds kShutdownWait{200};
constexpr int kHangupsUntilRefused = 3;

// Applies to this thread and those that it starts. OpenSSL's writes raise SIGPIPE, and nats.c
// treats a wait that a signal handler interrupts as a failed connection.
void block_signals() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

// Warns if the server's replicas can drift. Returns whether its version could be read.
bool check_version(const ServerConnection& connection) {
  const ServerConnection::Config& config = connection.config();
  const auto version = connection.server_version();
  if (version && can_drift(*version)) {
    spdlog::warn(
        "{}: NATS at {} has version {}, whose replicas can drift apart after a failure, so that "
        "readers skip or repeat events: use 2.10.27 or later",
        config.client_name, config.endpoint.url, quote(*version));
  }
  return version.has_value();
}

}  // namespace

struct Reconnector::Signal {
  std::mutex mutex;
  std::condition_variable changed;
  bool stopping = false;

  template <class Change>
  auto under_lock(Change change) {
    const std::lock_guard lock(mutex);
    changed.notify_all();
    return change();
  }
  template <class Condition>
  bool wait(milliseconds timeout, Condition condition) {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, timeout, condition);
  }
  bool stops_within(milliseconds time) {
    return wait(time, [this] { return stopping; });
  }
};

// Shared with the connection's thread, which is detached if nats.c hangs during the login. The
// Signal's mutex guards the outcome fields.
struct Reconnector::Attempt {
  Attempt(ServerConnection::Config config, std::shared_ptr<IoQueue> io_queue)
      : connection(std::move(config), std::move(io_queue)) {}

  void run(Signal& signal, bool checks_version) {
    const auto failure = connection.open();
    const bool checked = !failure && checks_version && check_version(connection);
    const bool wanted = signal.under_lock([&] {
      version_checked = checked;
      return opened = !failure && !abandoned;
    });
    const std::string cause = wanted ? connection.serve() : "";
    connection.close();
    signal.under_lock([&] {
      connect_error = failure;
      end_reason = cause;
      over = true;
    });
  }

  ServerConnection connection;
  bool opened = false, abandoned = false, over = false, version_checked = false;
  std::optional<ServerConnection::ConnectError> connect_error;
  std::string end_reason;
};

Reconnector::Reconnector(std::vector<Endpoint> endpoints, ServerConnection::Config config,
                         std::shared_ptr<IoQueue> io_queue)
    : endpoints_(std::move(endpoints)),
      config_(std::move(config)),
      io_queue_(std::move(io_queue)),
      signal_(std::make_shared<Signal>()),
      thread_([this] { run(); }) {}

Reconnector::~Reconnector() {
  signal_->under_lock([this] { signal_->stopping = true; });
  thread_.join();
}

// A failure is reported only after every server has been tried.
void Reconnector::run() {
  block_signals();
  std::vector<int> hangups(endpoints_.size());
  std::size_t failures = 0;
  std::optional<ClusterError> worst;
  milliseconds pause{0};
  for (std::size_t at = 0; !signal_->stops_within(pause); at = (at + 1) % endpoints_.size()) {
    const Instant start = std::chrono::steady_clock::now();
    auto connect_error = use(
        endpoints_[at], failures < endpoints_.size() ? kFirstConnectTimeout : kLaterConnectTimeout);
    hangups[at] = connect_error && connect_error->closed_after_handshake ? hangups[at] + 1 : 0;
    pause = {};
    if (!connect_error) {
      failures = 0;
      worst.reset();
      if (std::chrono::steady_clock::now() - start < kTick) pause = kPauseBetweenRounds;
      continue;
    }
    if (hangups[at] >= kHangupsUntilRefused) {
      connect_error->cause = {ClusterError::Kind::refused,
                              fmt::format("NATS at {} hangs up after the TLS handshake: it wants a "
                                          "client certificate that it trusts",
                                          endpoints_[at].url)};
    }
    if (!worst || connect_error->cause.kind == ClusterError::Kind::refused)
      worst = connect_error->cause;
    if (++failures % endpoints_.size() != 0 || signal_->stops_within({})) continue;
    report(*worst);
    pause = worst->kind == ClusterError::Kind::refused ? kPauseAfterRefusal : kPauseBetweenRounds;
    worst.reset();
  }
}

std::optional<ServerConnection::ConnectError> Reconnector::use(const Endpoint& endpoint,
                                                               milliseconds timeout) {
  config_.endpoint = endpoint;
  config_.timeout = timeout;
  const auto attempt = std::make_shared<Attempt>(config_, io_queue_);
  const bool checks = config_.settings.replicas > 1 && !checked_.contains(endpoint.url);
  std::thread thread([attempt, checks, signal = signal_] { attempt->run(*signal, checks); });
  const auto decided = [&] { return attempt->opened || attempt->over; };
  signal_->wait(timeout + kConnectGrace, [&] { return decided() || signal_->stopping; });
  signal_->wait(kShutdownWait, decided);
  if (signal_->under_lock([&] { return attempt->abandoned = !decided(); })) {
    thread.detach();
    return ServerConnection::ConnectError{
        {ClusterError::Kind::unreachable,
         fmt::format("cannot reach NATS at {}: no answer", endpoint.url)}};
  }
  if (!attempt->opened) {
    thread.join();
    return attempt->connect_error;
  }
  spdlog::info("{} is connected to NATS at {}", config_.client_name, endpoint.url);
  if (attempt->version_checked) checked_.insert(endpoint.url);
  logged_.reset();
  const bool silent = watch(*attempt);
  attempt->connection.force_close();
  thread.join();
  if (!signal_->stops_within({})) {
    report({ClusterError::Kind::unreachable,
            fmt::format("lost NATS at {}: {}", endpoint.url,
                        silent ? "it fell silent" : attempt->end_reason)});
  }
  return {};
}

// Pings until the connection ends. Returns true if the server fell silent.
bool Reconnector::watch(Attempt& attempt) {
  for (int silent = 0; !signal_->wait(kTick, [&] { return attempt.over || signal_->stopping; });) {
    silent = attempt.connection.received_since_last_check() ? 0 : silent + 1;
    if (silent == kSilentTicks) return true;
    attempt.connection.ping();
  }
  attempt.connection.finish();
  signal_->wait(kShutdownWait, [&] { return attempt.over; });
  return false;
}

void Reconnector::report(const ClusterError& error) {
  if (logged_ != error.kind) spdlog::warn("{}: {}", config_.client_name, error.message);
  logged_ = error.kind;
  io_queue_->disconnected(error);
}

}  // namespace spillway::cluster::nats
