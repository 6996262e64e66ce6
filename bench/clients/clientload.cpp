// Times events from one C++ client to another, through a router in this process or at a URL. The
// subscriber reads every event's arguments, and checks their order. Prints its figures as JSON.
//
//   clientload inprocess|URL EVENTS --serializer json|msgpack
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <spillway/router.hpp>
#include <stdexcept>
#include <string>

#include "report.hpp"

namespace {

using namespace std::chrono_literals;
using spillway::Value;

constexpr const char* kTopic = "bench.topic";
constexpr std::size_t kPayloadBytes = 128;
// The publisher leads by at most a window, and hears of the subscriber's progress at each step.
constexpr long kWindow = 4096;
constexpr long kStep = 1024;

class Progress {
 public:
  void reach(long events) {
    const std::scoped_lock lock(mutex_);
    reached_ = events;
    moved_.notify_one();
  }

  void await(long events) {
    std::unique_lock lock(mutex_);
    if (moved_.wait_for(lock, 30s, [&] { return reached_ >= events; })) return;
    throw std::runtime_error("events stopped arriving after " + std::to_string(reached_));
  }

 private:
  std::mutex mutex_;
  std::condition_variable moved_;
  long reached_ = 0;
};

Value measure(const std::string& url, long events, const spillway::ClientOptions& options) {
  std::optional<spillway::Router> router;
  if (url == "inprocess") router.emplace();
  const auto connect = [&] {
    return router ? router->connect(options) : spillway::Client::connect(url, options);
  };

  Progress progress;
  long received = 0;
  long misordered = 0;
  auto subscriber = connect();
  subscriber.subscribe(kTopic, [&](const spillway::Event& event) {
    if (event.args().front().get<long>() != received) ++misordered;
    if (++received % kStep == 0 || received == events) progress.reach(received);
  });

  auto publisher = connect();
  Value args{0, std::string(kPayloadBytes, 'x')};
  const auto start = std::chrono::steady_clock::now();
  for (long sent = 0; sent < events; ++sent) {
    if (sent % kStep == 0) progress.await(sent + kStep - kWindow);
    args.front() = sent;
    publisher.publish(kTopic, args);
  }
  progress.await(events);
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  subscriber.leave();
  return {{"per_second", static_cast<double>(events) / took.count()},
          {"lost", events - received},
          {"misordered", misordered}};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::report(measure, "clientload inprocess|URL EVENTS", {argv + 1, argv + argc});
}
