// Real nats-servers on loopback, and a real-time loop that acts as a realm's thread. Both are owned
// by the test's thread. $NATS_SERVER may name the server's executable.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <spillway/value.hpp>
#include <thread>

#include "cluster/nats/jetstream.hpp"
#include "cluster/nats/nats_bus.hpp"
#include "support/scratch_directory.hpp"
#include "support/waiting.hpp"

namespace spillway::test {

class RealTimeLoop : public SteadyClock {
 public:
  cluster::nats::Post poster() {
    return [this](std::function<void()> task) {
      const std::lock_guard lock(mutex_);
      tasks_.push_back(std::move(task));
      posted_.notify_one();
    };
  }

  // Whether the condition came true in time.
  [[nodiscard]] bool runs_until(const std::function<bool()>& condition, Duration timeout) {
    constexpr std::chrono::milliseconds kPollInterval{10};
    for (const Instant deadline = now() + timeout; !condition();) {
      if (now() >= deadline) return false;
      std::vector<std::function<void()>> tasks;
      {
        std::unique_lock lock(mutex_);
        posted_.wait_until(lock, std::min(timers.next_deadline(), now() + kPollInterval),
                           [this] { return !tasks_.empty(); });
        tasks.swap(tasks_);
      }
      for (const auto& task : tasks) task();
      timers.run_due();
    }
    return true;
  }

  // The timeout allows for a dozen election rounds.
  void run_until(const std::function<bool()>& condition) {
    if (!runs_until(condition, 4 * kWaitTimeout)) throw std::runtime_error("gave up waiting");
  }

  // Returns a connected bus.
  std::unique_ptr<cluster::Bus> connect(const cluster::Settings& settings) {
    auto bus = cluster::nats::connect(settings, "test", timers, poster());
    run_until([&] { return !bus->error(); });
    return bus;
  }

  // One call of JetStream's API.
  cluster::nats::ApiResult call(cluster::Bus& bus, const std::string& api, const Value& body = {}) {
    std::optional<cluster::nats::ApiResult> result;
    cluster::nats::JetStream jetstream(bus, timers);
    jetstream.call(api, body, std::chrono::seconds(2),
                   [&](cluster::nats::ApiResult answer) { result = std::move(answer); });
    run_until([&] { return result.has_value(); });
    return *result;
  }

  Timers timers{*this};

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<void()>> tasks_;
};

// Server i is named "n<i>". They take connections once the constructor returns, and several
// have then formed a cluster. They die with the thread that started them.
class NatsServers {
 public:
  // `config` is added to each one's configuration file.
  explicit NatsServers(std::size_t count = 1, const std::string& config = {}, bool jetstream = true)
      : servers_(count) {
    std::string routes;
    for (Server& server : servers_) {
      server.port = free_port();
      server.route_port = free_port();
      routes += "\"nats://127.0.0.1:" + std::to_string(server.route_port) + "\",";
    }
    for (std::size_t i = 0; i < count; ++i) {
      std::ofstream file(path_of(i, ".conf"));
      file << "server_name: n" << i << "\nlisten: \"127.0.0.1:" << servers_[i].port << "\"\n";
      if (jetstream) file << "jetstream { store_dir: " << path_of(i, ".data") << " }\n";
      if (count > 1) {
        file << "cluster { name: test, listen: \"127.0.0.1:" << servers_[i].route_port
             << "\", routes: [" << routes << "] }\n";
      }
      file << config << "\n";
    }
    for (std::size_t i = 0; i < count; ++i) start(i);
    if (jetstream && count > 1) form_cluster();
  }
  NatsServers(const NatsServers&) = delete;
  NatsServers& operator=(const NatsServers&) = delete;
  ~NatsServers() {
    for (std::size_t i = 0; i < size(); ++i) kill(i);
  }

  std::size_t size() const { return servers_.size(); }
  std::string url(std::size_t i = 0) const {
    return "nats://127.0.0.1:" + std::to_string(servers_.at(i).port);
  }

  // Returns settings that list every server, starting at `first`, with a replica on each.
  cluster::Settings settings(std::size_t first = 0) const {
    cluster::Settings settings{.node = "test", .replicas = static_cast<unsigned>(size())};
    for (std::size_t i = 0; i < size(); ++i) settings.nats.push_back(url((first + i) % size()));
    return settings;
  }

  void kill(std::size_t i) {
    signal(i, SIGKILL);
    int status = 0;
    if (servers_[i].pid > 0 && ::waitpid(servers_[i].pid, &status, 0) > 0 && WIFEXITED(status)) {
      // Otherwise a crash shows only as a test that gave up waiting.
      std::cerr << "nats-server ended by itself:\n" << log_of(i) << std::flush;
    }
    servers_[i].pid = 0;
  }
  void freeze(std::size_t i) {
    signal(i, SIGSTOP);
    if (servers_[i].pid > 0) ::waitpid(servers_[i].pid, nullptr, WUNTRACED);
  }
  void thaw(std::size_t i) { signal(i, SIGCONT); }
  // Deletes the data of a server that is not running.
  void wipe(std::size_t i) { std::filesystem::remove_all(path_of(i, ".data")); }
  void restart(std::size_t i) {
    kill(i);
    start(i);
  }
  // Each of these two restarts the server.
  void back_up(std::size_t i) { copy_store(i, ".data", ".backup"); }
  void restore(std::size_t i) { copy_store(i, ".backup", ".data"); }

 private:
  struct Server {
    std::uint16_t port = 0, route_port = 0;
    pid_t pid = 0;
  };

  std::filesystem::path path_of(std::size_t i, const std::string& ending) const {
    return directory_.path() / ("n" + std::to_string(i) + ending);
  }

  std::string log_of(std::size_t i) const {
    std::string said;
    std::getline(std::ifstream(path_of(i, ".log")), said, '\0');
    return said;
  }

  // Servers of 2.10.27 that start together sometimes never place a replica on one of them.
  void form_cluster() {
    for (int attempt = 1; !places_replicas(); ++attempt) {
      if (attempt == 5) throw std::runtime_error("the nats-servers do not form a cluster");
      for (std::size_t i = 0; i < size(); ++i) {
        kill(i);
        wipe(i);
      }
      for (std::size_t i = 0; i < size(); ++i) start(i);
    }
  }

  // It leaves an empty stream behind.
  bool places_replicas() const {
    constexpr int kNoSuitablePeers = 10005;
    const Value probe{{"name", "probe"}, {"num_replicas", size()}};
    RealTimeLoop loop;
    const auto bus = loop.connect(settings());
    for (Instant deadline = loop.now() + kWaitTimeout; loop.now() < deadline;) {
      const auto made = loop.call(*bus, "STREAM.CREATE.probe", probe);
      if (made) return true;
      if (made.error().code == kNoSuitablePeers) {
        deadline = std::min(deadline, loop.now() + std::chrono::seconds(4));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return false;
  }

  void copy_store(std::size_t i, const std::string& from, const std::string& to) {
    kill(i);
    std::filesystem::remove_all(path_of(i, to));
    std::filesystem::copy(path_of(i, from), path_of(i, to),
                          std::filesystem::copy_options::recursive);
    start(i);
  }

  void signal(std::size_t i, int number) {
    if (servers_.at(i).pid > 0) ::kill(servers_[i].pid, number);
  }

  static bool can(int (*action)(int, const sockaddr*, socklen_t), std::uint16_t port) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int result = action(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address);
    ::close(socket);
    return result == 0;
  }

  // Below the range of outgoing connections, so that it is still free after a restart.
  static std::uint16_t free_port() {
    static unsigned next = std::random_device{}();
    while (true) {
      const auto port = static_cast<std::uint16_t>(12'000 + next++ % 18'000);
      if (can(::bind, port)) return port;
    }
  }

  void start(std::size_t i) {
    const std::string config = path_of(i, ".conf");
    const std::string log = path_of(i, ".log");
    std::vector<const char*> programs{"nats-server", "/usr/sbin/nats-server"};
    if (const char* chosen = std::getenv("NATS_SERVER")) programs = {chosen};
    const pid_t pid = ::fork();
    if (pid == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::dup2(::open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600), STDERR_FILENO);
      for (const char* program : programs) {
        ::execlp(program, program, "-c", config.c_str(), nullptr);
      }
      ::_exit(127);
    }
    servers_[i].pid = pid;
    for (const Instant deadline = wait_deadline(); !can(::connect, servers_[i].port);) {
      if (::waitpid(pid, nullptr, WNOHANG) != 0) servers_[i].pid = 0;
      if (servers_[i].pid <= 0 || std::chrono::steady_clock::now() > deadline) {
        throw std::runtime_error("nats-server did not start: " + log_of(i));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  ScratchDirectory directory_;
  std::vector<Server> servers_;
};

}  // namespace spillway::test
