#include "router/server.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <future>
#include <iterator>
#include <system_error>

#include "base/log.hpp"
#include "router/client_connection.hpp"
#include "router/reload.hpp"
#include "store/sqlite/open_databases.hpp"
#include "transports/inprocess.hpp"

namespace spillway::router {
namespace {

constexpr std::chrono::seconds kDisconnectedStartTimeout{2};
// Added to the lease of this node's previous run. Enough for JetStream to elect its leaders.
constexpr std::chrono::seconds kConnectedStartTimeout{15};
constexpr std::chrono::milliseconds kPollInterval{5};

// Blocks until `work` has run, and rethrows its exception. No event loop's thread may call it.
void run_on(transports::EventLoop& loop, std::function<void()> work) {
  // Not in the future, which the loop's thread may be the last to release. ThreadSanitizer cannot
  // see an exception's reference count, and would take that for a race.
  std::exception_ptr failure;
  const auto task = std::make_shared<std::packaged_task<void()>>([&failure, run = std::move(work)] {
    try {
      run();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  std::future<void> done = task->get_future();
  loop.post([task] { (*task)(); });
  done.get();
  if (failure) std::rethrow_exception(failure);
}

void run_on(Worker& worker, std::function<void()> work) { run_on(worker.loop(), std::move(work)); }

// Only a warning, as the proxy may have logins of its own, or serve this machine alone.
void warn_of_open_realms(const config::Config& config) {
  const auto proxied = std::ranges::find_if(
      config.listeners, [](const auto& listener) { return !listener.trusted_proxies.empty(); });
  if (proxied == config.listeners.end()) return;
  for (const config::RealmConfig& realm : config.realms) {
    if (realm.open || !realm.auth.is_unrestricted()) continue;
    spdlog::warn(
        "realm {} admits anyone who can reach the proxy of {}, with every right: give it users and "
        "roles, or set `open = true`",
        realm.name, to_string(proxied->url));
  }
}

unsigned available_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
  return static_cast<unsigned>(CPU_COUNT(&cores));
}

// Adjusts the thread count and the connection limit to this process's cores and descriptor limit.
config::Config apply_process_limits(config::Config config) {
  if (config.threads == 0) config.threads = std::max(1U, available_cores());

  // Spilling keeps descriptors of its own, so that a connection flood costs nobody events.
  const rlim_t event_loops = rlim_t{config.threads} + 1;
  // A database that was closed to make room for another must be able to open again.
  const auto with_streams = std::ranges::count_if(
      config.realms, [](const auto& realm) { return !realm.streams.streams.empty(); });
  const rlim_t databases = std::min<rlim_t>(static_cast<rlim_t>(with_streams),
                                            store::sqlite::OpenDatabases::default_limits().count);
  const rlim_t reserved = 24 + 3 * (event_loops + databases) + config.listeners.size();
  rlimit descriptors{};
  if (::getrlimit(RLIMIT_NOFILE, &descriptors) == 0 && descriptors.rlim_cur > reserved) {
    config.limits.max_connections =
        std::min<rlim_t>(config.limits.max_connections, descriptors.rlim_cur - reserved);
  }
  return config;
}

// glibc returns a heap's free top to the kernel once it reaches 128 KiB, so each turn's large
// frames would fault in fresh pages. Freeing one mmapped block raises that threshold to twice the
// block's size, as mallopt(3) describes. Calling mallopt() would override the embedding program's
// setting, and stop the threshold from adapting.
void raise_malloc_trim_threshold() {
  void* volatile block = ::operator new (std::size_t{512} << 10);
  ::operator delete(block);
}

}  // namespace

Server::Server(config::Config config, RouterOptions host)
    : initial_config_(config),
      config_(apply_process_limits(std::move(config))),
      host_(std::move(host)),
      directory_(config_.data_dir, config_.data_dir_was_named),
      storage_(config_, directory_),
      slow_client_runner_(host_.on_slow_client
                              ? std::make_unique<SlowClientCallbackRunner>(host_.on_slow_client)
                              : nullptr),
      dispatcher_(pool_, tracker_, config_.spread_after, config_.limits.hello_timeout) {
  if (const auto failure = config::check_callbacks(config_, host_))
    throw std::runtime_error(failure->message);
  raise_malloc_trim_threshold();
  while (pool_.workers.size() < config_.threads) {
    pool_.workers.push_back(std::make_unique<Worker>(pool_, config_.threads, config_.limits,
                                                     storage_.budget(), storage_.spill()));
  }
  for (const config::RealmConfig& settings : config_.realms) create_realm(settings);
  serve_realms(config_);
  create_listeners();
  start_threads();
  if (config_.cluster) join_cluster(*config_.cluster);
  for (const std::string& url : urls_) spdlog::info("listening on {}", url);
}

Server::~Server() { shutdown(); }

std::unique_ptr<transports::ClientChannel> Server::connect(const ClientOptions& options) {
  auto [client, pending] = transports::make_inprocess_pair(options.serializer, config_.limits);
  if (!dispatcher_.dispatch(std::move(pending), options.realm, options.slow_client)) return nullptr;
  return std::move(client);
}

ShutdownReport Server::shutdown() {
  const std::scoped_lock lock(change_mutex_);
  if (std::exchange(stopped_, true)) return tracker_.report();
  drain();
  stop_threads();

  const ShutdownReport report = tracker_.report();
  if (report.sessions_cut_short == 0) {
    spdlog::debug("stopped, with nothing undelivered");
  } else {
    spdlog::warn("stopped with {} events undelivered to {} sessions", report.undelivered_events,
                 report.sessions_cut_short);
  }
  return report;
}

Expected<std::vector<std::string>> Server::reload(const Expected<config::Config>& next) {
  const std::scoped_lock lock(change_mutex_);
  if (auto failure = next ? prepare(*next) : next.error()) {
    spdlog::error("not reloaded, and the old settings stay in force: {}", failure->message);
    return std::move(*failure);
  }
  auto keys = keys_needing_restart(initial_config_, *next);
  std::ranges::copy(apply(*next), std::back_inserter(keys));
  if (!keys.empty()) spdlog::warn("these changes need a restart: {}", fmt::join(keys, ", "));
  spdlog::info("reloaded the configuration");
  return keys;
}

// Does every step of a reload that can fail. No client sees a change yet.
std::optional<Failure> Server::prepare(const config::Config& next) {
  if (stopped_) return Failure{"the router has stopped"};
  if (auto failure = check_reload(initial_config_, next)) return failure;
  if (auto failure = config::check_callbacks(next, host_)) return failure;
  for (const config::RealmConfig& settings : next.realms) {
    if (realms_.contains(settings.name)) continue;
    try {
      run_on(next_owner(), [&] { create_realm(settings); });
    } catch (const std::runtime_error& error) {
      return Failure{fmt::format("realm {}: {}", quote(settings.name), error.what())};
    }
  }
  return std::nullopt;
}

std::set<std::string> Server::apply(const config::Config& next) {
  std::set<std::string> not_applied;
  for (const config::RealmConfig& settings : next.realms) {
    HostedRealm& hosted = realms_.at(settings.name);
    run_on(hosted.owner, [&] { not_applied.merge(hosted.reconfigure(settings)); });
    if (!served_.contains(settings.name)) spdlog::info("realm {} is added", settings.name);
  }
  const std::set<std::string> before = served_;
  serve_realms(next);
  for (const std::string& name : before) {
    if (served_.contains(name)) continue;
    HostedRealm& hosted = realms_.at(name);
    run_on(hosted.owner, [&] {
      hosted.realm.retire();
      hosted.auth.stop_tokens();
    });
    spdlog::info("realm {} is removed", name);
  }

  run_on_listeners(
      [&](ListenerHost& host) { host.reconfigure(match_listeners(initial_config_, next)); });
  return not_applied;
}

void Server::start_threads() {
  try {
    for (const auto& worker : pool_.workers) {
      threads_.emplace_back([&loop = worker->loop()] { loop.run(); });
    }
    // Last, so that a failed start has accepted no client.
    if (listener_loop_) threads_.emplace_back([this] { listener_loop_->run(); });
  } catch (const std::system_error& error) {
    stop_threads();
    throw std::runtime_error(fmt::format("cannot start {} threads, so set `threads` lower: {}",
                                         config_.threads, error.code().message()));
  }
}

void Server::stop_threads() {
  if (listener_loop_) listener_loop_->stop();
  for (const auto& worker : pool_.workers) worker->loop().stop();
  for (std::thread& thread : threads_) thread.join();
}

// Throws if a realm can never become ready. If it is only slow or disconnected, the wait times out.
void Server::join_cluster(const cluster::Settings& settings) {
  const Instant started = std::chrono::steady_clock::now();
  for (const auto& [name, hosted] : realms_) {
    for (std::optional<NotReady> why;; std::this_thread::sleep_for(kPollInterval)) {
      run_on(hosted.owner, [&why, &realm = hosted] { why = realm.not_ready(); });
      if (!why) break;
      if (why->is_fatal) {
        shutdown();
        throw std::runtime_error(fmt::format("realm {}: {}", quote(name), why->reason));
      }
      const Duration timeout = why->is_disconnected ? kDisconnectedStartTimeout
                                                    : settings.lease + kConnectedStartTimeout;
      if (std::chrono::steady_clock::now() - started < timeout) continue;
      spdlog::warn("realm {} serves its own clients, and joins the cluster when it can: {}", name,
                   why->reason);
      break;
    }
  }
}

void Server::create_realm(const config::RealmConfig& settings) {
  meta::SlowClientApi::NotifyHost notify_host;
  if (slow_client_runner_)
    notify_host = std::bind_front(&SlowClientCallbackRunner::notify, slow_client_runner_.get());
  realms_.try_emplace(settings.name, next_owner(), settings, config_.limits, host_, directory_,
                      config_.cluster ? &*config_.cluster : nullptr, notify_host);
  HostedRealm& hosted = realms_.at(settings.name);
  hosted.auth.set_budget(
      {login_budget_, std::bind_front(&transports::EventLoop::post, &hosted.owner.loop())});
}

void Server::serve_realms(const config::Config& config) {
  Realms realms;
  served_.clear();
  for (const config::RealmConfig& settings : config.realms) {
    realms.emplace(settings.name, &realms_.at(settings.name));
    served_.insert(settings.name);
  }
  dispatcher_.set_realms(std::move(realms));
  warn_of_open_realms(config);
}

void Server::create_listeners() {
  if (config_.listeners.empty()) return;
  listener_loop_ = std::make_unique<transports::EventLoop>();
  listeners_.emplace(ListenerHost::Dependencies{*listener_loop_, config_.limits, connections_,
                                                login_budget_, tracker_, dispatcher_, storage_,
                                                pool_.input_budget, config_.cluster.has_value()},
                     config_.listeners);
  urls_ = listeners_->urls();
}

void Server::run_on_listeners(const std::function<void(ListenerHost&)>& work) {
  if (listeners_) run_on(*listener_loop_, [&] { work(*listeners_); });
}

void Server::drain() {
  run_on_listeners(&ListenerHost::drain);
  tracker_.close();

  for (const auto& worker : pool_.workers) {
    worker->loop().post(
        [&worker = *worker] { worker.for_each_connection(&ClientConnection::close_if_idle); });
  }
  for (auto& [name, hosted] : realms_) {
    hosted.owner.loop().post([&realm = hosted.realm] { realm.shut_down(); });
  }
  // Repeat, because a connection may begin to drain only after the timeout has passed.
  for (auto timeout = config_.shutdown_timeout; !tracker_.wait_until_empty(timeout);
       timeout = std::chrono::milliseconds(100)) {
    for (const auto& worker : pool_.workers) {
      worker->loop().post(
          [&worker = *worker] { worker.for_each_connection(&ClientConnection::force_close); });
    }
  }
  await_handovers();
  for (auto& [name, hosted] : realms_) {
    run_on(hosted.owner, [this, &features = hosted.features] {
      for (const auto& feature : features) feature->finish(config_.shutdown_timeout);
    });
  }
  run_on_listeners(&ListenerHost::close);
}

void Server::await_handovers() {
  const Instant deadline = std::chrono::steady_clock::now() + config_.shutdown_timeout;
  for (const auto& [name, hosted] : realms_) {
    for (bool is_busy = false;; std::this_thread::sleep_for(kPollInterval)) {
      run_on(hosted.owner, [&is_busy, &features = hosted.features] {
        is_busy = std::ranges::any_of(features, &Feature::is_handing_over);
      });
      if (!is_busy || std::chrono::steady_clock::now() >= deadline) break;
    }
  }
}

}  // namespace spillway::router
