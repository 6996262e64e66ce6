#include "router/server.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <system_error>

#include "policy/log.hpp"
#include "router/link.hpp"
#include "router/reload.hpp"
#include "router/run_on.hpp"
#include "router/start_up.hpp"
#include "transports/inprocess.hpp"

namespace spillway::router {
namespace {

unsigned available_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
  return static_cast<unsigned>(CPU_COUNT(&cores));
}

// Fills in what depends on this process.
Config fit_to_process(Config config) {
  if (config.threads == 0) config.threads = std::max(1U, available_cores());

  // A flood of connections must leave descriptors for spilling, or it would cost others events.
  const rlim_t reserved = 24 + 3 * rlim_t{config.threads} + config.listeners.size();
  rlimit descriptors{};
  if (::getrlimit(RLIMIT_NOFILE, &descriptors) == 0 && descriptors.rlim_cur > reserved) {
    config.limits.max_connections =
        std::min<rlim_t>(config.limits.max_connections, descriptors.rlim_cur - reserved);
  }
  return config;
}

// glibc gives a heap's free end back to the kernel from 128 KiB on, so each turn's large frames
// would be made of fresh pages. Freeing one mapped block raises that bound to twice its size, as
// mallopt(3) describes. Setting it there would override the host, and stop it from adapting.
void keep_a_turns_memory() {
  void* volatile block = ::operator new (std::size_t{512} << 10);
  ::operator delete(block);
}

}  // namespace

Server::Server(Config config, RouterOptions host)
    : as_given_(config),
      config_(fit_to_process(std::move(config))),
      host_(std::move(host)),
      directory_(config_.data_dir, config_.data_dir_was_named),
      overflow_(config_, directory_),
      notifier_(host_.on_slow_client ? std::make_unique<HostNotifier>(host_.on_slow_client)
                                     : nullptr),
      reception_(crew_, census_, config_.spread_after) {
  if (const auto failure = check_callbacks(config_, host_))
    throw std::runtime_error(failure->message);
  keep_a_turns_memory();
  while (crew_.workers.size() < config_.threads) {
    crew_.workers.push_back(std::make_unique<Worker>(crew_, config_.threads, config_.limits,
                                                     overflow_.budget(), overflow_.spill()));
  }
  for (const RealmConfig& settings : config_.realms) create_realm(settings);
  serve_realms(config_);
  create_listeners();
  start_threads();
  if (config_.cluster) join_cluster(*config_.cluster);
  for (const std::string& url : urls_) spdlog::info("listening on {}", url);
}

Server::~Server() { shutdown(); }

std::unique_ptr<transports::Channel> Server::connect(const ClientOptions& options) {
  auto [client, arrival] = transports::make_inprocess_pair(options.serializer, config_.limits);
  if (!reception_.admit(std::move(arrival), options.realm, options.slow_client)) return nullptr;
  return std::move(client);
}

ShutdownReport Server::shutdown() {
  const std::scoped_lock lock(change_mutex_);
  if (std::exchange(stopped_, true)) return census_.report();
  drain();
  stop_threads();

  const ShutdownReport report = census_.report();
  if (report.sessions_cut_short == 0) {
    spdlog::debug("stopped, with nothing undelivered");
  } else {
    spdlog::warn("stopped with {} events undelivered to {} sessions", report.undelivered_events,
                 report.sessions_cut_short);
  }
  return report;
}

Expected<std::vector<std::string>> Server::reload(const Expected<Config>& next) {
  const std::scoped_lock lock(change_mutex_);
  if (auto failure = next ? prepare(*next) : next.error()) {
    spdlog::error("not reloaded, and the old settings stay in force: {}", failure->message);
    return std::move(*failure);
  }
  apply(*next);
  auto keys = keys_needing_restart(as_given_, *next);
  if (!keys.empty()) spdlog::warn("these changes need a restart: {}", fmt::join(keys, ", "));
  spdlog::info("reloaded the configuration");
  return keys;
}

// Does every step of a reload that can fail. No client sees a change yet.
std::optional<Failure> Server::prepare(const Config& next) {
  if (stopped_) return Failure{"the router has stopped"};
  if (auto failure = check_reload(as_given_, next)) return failure;
  if (auto failure = check_callbacks(next, host_)) return failure;
  for (const RealmConfig& settings : next.realms) {
    if (realms_.contains(settings.name)) continue;
    try {
      run_on(next_home(), [&] { create_realm(settings); });
    } catch (const std::runtime_error& error) {
      return Failure{fmt::format("realm {}: {}", quote(settings.name), error.what())};
    }
  }
  return std::nullopt;
}

void Server::apply(const Config& next) {
  for (const RealmConfig& settings : next.realms) {
    HostedRealm& hosted = realms_.at(settings.name);
    run_on(hosted.home, [&] { hosted.reconfigure(settings); });
    if (!served_.contains(settings.name)) spdlog::info("realm {} is added", settings.name);
  }
  const std::set<std::string> before = served_;
  serve_realms(next);
  for (const std::string& name : before) {
    if (served_.contains(name)) continue;
    HostedRealm& hosted = realms_.at(name);
    run_on(hosted.home, [&] { hosted.realm.retire(); });
    spdlog::info("realm {} is removed", name);
  }

  const auto matches = match_listeners(as_given_, next);
  run_on(*crew_.workers.front(), [&] {
    for (std::size_t index = 0; index < matches.size(); ++index) {
      if (matches[index] != nullptr) listeners_[index]->reconfigure(*matches[index]);
    }
  });
}

void Server::start_threads() {
  try {
    // The listeners' thread comes last, so that a start that fails has admitted nobody.
    for (auto worker = crew_.workers.rbegin(); worker != crew_.workers.rend(); ++worker) {
      threads_.emplace_back([&loop = (*worker)->loop()] { loop.run(); });
    }
  } catch (const std::system_error& error) {
    stop_threads();
    throw std::runtime_error(fmt::format("cannot start {} threads, so set `threads` lower: {}",
                                         config_.threads, error.code().message()));
  }
}

void Server::stop_threads() {
  for (const auto& worker : crew_.workers) worker->loop().stop();
  for (std::thread& thread : threads_) thread.join();
}

void Server::join_cluster(const cluster::Settings& settings) {
  const Instant started = std::chrono::steady_clock::now();
  for (auto& [name, hosted] : realms_) {
    if (const auto failure = await_readiness(hosted, started, settings.lease)) {
      shutdown();
      throw std::runtime_error(failure->message);
    }
  }
}

void Server::create_realm(const RealmConfig& settings) {
  meta::SlowClientApi::TellHost tell_host;
  if (notifier_) tell_host = std::bind_front(&HostNotifier::notify, notifier_.get());
  realms_.try_emplace(settings.name, next_home(), settings, config_.limits, host_, directory_,
                      config_.cluster ? &*config_.cluster : nullptr, tell_host);
}

void Server::serve_realms(const Config& config) {
  Realms realms;
  served_.clear();
  for (const RealmConfig& settings : config.realms) {
    realms.emplace(settings.name, &realms_.at(settings.name));
    served_.insert(settings.name);
  }
  reception_.serve(std::move(realms));
}

void Server::create_listeners() {
  Worker& worker = *crew_.workers.front();
  routes_.emplace(HttpRoutes::Parts{worker.loop(), reception_, overflow_, listeners_, connections_,
                                    config_.limits});
  for (const transports::ListenerSettings& settings : config_.listeners) {
    listeners_.push_back(std::make_unique<transports::Listener>(
        worker.loop(), settings, config_.limits, connections_,
        [this, &worker](std::unique_ptr<transports::Arrival> arrival) {
          reception_.admit(std::move(arrival), worker.decoder());
        },
        std::bind_front(&HttpRoutes::answer, &*routes_)));
    urls_.push_back(transports::to_string(listeners_.back()->url()));
  }
}

void Server::drain() {
  run_on(*crew_.workers.front(), [this] {
    routes_->drain();
    for (auto& listener : listeners_) {
      if (!listener->drain()) listener.reset();
    }
  });
  census_.close();

  for (auto& [name, hosted] : realms_) {
    hosted.home.loop().post([&realm = hosted.realm] { realm.shut_down(); });
  }
  // A link that hears of the shutdown only after its time is up is caught by a later round.
  for (auto patience = config_.shutdown_timeout; !census_.wait_until_empty(patience);
       patience = std::chrono::milliseconds(100)) {
    for (const auto& worker : crew_.workers) {
      worker->loop().post([&worker = *worker] { worker.for_each_link(&Link::give_up); });
    }
  }
  for (auto& [name, hosted] : realms_) {
    run_on(hosted.home, [&features = hosted.features] {
      for (const auto& feature : features) feature->finish();
    });
  }
  run_on(*crew_.workers.front(), [this] { listeners_.clear(); });
}

}  // namespace spillway::router
