#include "router/server.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <future>

#include "policy/log.hpp"
#include "router/link.hpp"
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

}  // namespace

Server::Server(Config config, RouterOptions host)
    : config_(fit_to_process(std::move(config))),
      host_(std::move(host)),
      directory_(config_.data_dir, config_.data_dir_was_named),
      overflow_(config_, directory_),
      notifier_(host_.on_slow_client ? std::make_unique<HostNotifier>(host_.on_slow_client)
                                     : nullptr),
      reception_(crew_, realms_, census_, config_.spread_after) {
  while (crew_.workers.size() < config_.threads) {
    crew_.workers.push_back(std::make_unique<Worker>(crew_, config_.threads, config_.limits,
                                                     overflow_.budget(), overflow_.spill()));
  }
  create_realms();
  create_listeners();
  for (const auto& worker : crew_.workers) {
    threads_.emplace_back([&loop = worker->loop()] { loop.run(); });
  }
  for (const std::string& url : urls_) spdlog::info("listening on {}", url);
}

Server::~Server() { shutdown(); }

std::unique_ptr<transports::Channel> Server::connect(const ClientOptions& options) {
  auto [client, arrival] = transports::make_inprocess_pair(options.serializer, config_.limits);
  if (!reception_.admit(std::move(arrival), options.realm, options.slow_client)) return nullptr;
  return std::move(client);
}

ShutdownReport Server::shutdown() {
  std::call_once(shutdown_once_, [this] {
    drain();
    for (const auto& worker : crew_.workers) worker->loop().stop();
    for (std::thread& thread : threads_) thread.join();

    const ShutdownReport report = census_.report();
    if (report.sessions_cut_short == 0) return spdlog::debug("stopped, with nothing undelivered");
    spdlog::warn("stopped with {} events undelivered to {} sessions", report.undelivered_events,
                 report.sessions_cut_short);
  });
  return census_.report();
}

void Server::create_realms() {
  meta::SlowClientApi::TellHost tell_host;
  if (notifier_) tell_host = std::bind_front(&HostNotifier::notify, notifier_.get());
  for (const RealmConfig& settings : config_.realms) {
    Worker& home = *crew_.workers[realms_.size() % crew_.workers.size()];
    realms_.try_emplace(settings.name, home, settings, config_.limits, host_, directory_,
                        tell_host);
  }
}

void Server::create_listeners() {
  Worker& worker = *crew_.workers.front();
  for (const transports::ListenerSettings& settings : config_.listeners) {
    listeners_.push_back(std::make_unique<transports::Listener>(
        worker.loop(), settings, config_.limits, connections_,
        [this, &worker](std::unique_ptr<transports::Arrival> arrival) {
          reception_.admit(std::move(arrival), worker.decoder());
        }));
    urls_.push_back(transports::to_string(listeners_.back()->url()));
  }
}

void Server::drain() {
  std::promise<void> listeners_closed;
  crew_.workers.front()->loop().post([&] {
    listeners_.clear();
    listeners_closed.set_value();
  });
  listeners_closed.get_future().wait();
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
}

}  // namespace spillway::router
