// Times provider listen: ten provider processes start on topics that are already wanted, and then
// one is killed. Prints its figures as JSON.
//
//   listenload URL TOPICS --serializer json|msgpack
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <numeric>
#include <span>
#include <spillway/client.hpp>
#include <thread>
#include <vector>

#include "report.hpp"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Count = std::atomic<long>;

constexpr long kProviders = 10;

// In memory that all the processes share.
struct Board {
  Count joined;
  Count may_start;
  std::array<Count, kProviders> owned;
};

// Returns the milliseconds that it took.
template <class Condition>
double wait_until(Condition holds) {
  const auto start = Clock::now();
  for (; !holds(); std::this_thread::sleep_for(1ms)) {
    if (Clock::now() - start > 60s) throw std::runtime_error("gave up waiting for the providers");
  }
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

long total(std::span<const Count> counts) {
  return std::accumulate(counts.begin(), counts.end(), 0L);
}

[[noreturn]] void provide(spillway::Client client, Board& board, Count& owned) {
  ++board.joined;
  wait_until([&] { return board.may_start != 0; });
  client.provide("price.", [&](const spillway::Offer& offer) {
    offer.accept([&](std::uint64_t /*epoch*/) { ++owned; },
                 [&](std::string_view /*reason*/) { --owned; });
  });
  while (true) ::pause();
}

spillway::Value measure(const std::string& url, long topics,
                        const spillway::ClientOptions& options) {
  void* memory =
      ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::runtime_error("cannot map shared memory");
  Board& board = *new (memory) Board{};
  std::vector<pid_t> providers;
  for (Count& owned : board.owned) {
    providers.push_back(::fork());
    if (providers.back() < 0) throw std::runtime_error("cannot fork");
    if (providers.back() > 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    provide(spillway::Client::connect(url, options), board, owned);
  }

  auto consumer = spillway::Client::connect(url, options);
  for (long n = 0; n < topics; ++n) {
    consumer.subscribe("price." + std::to_string(n), [](const spillway::Event& /*event*/) {});
  }
  wait_until([&] { return board.joined == kProviders; });

  board.may_start = 1;
  const double owned_ms = wait_until([&] { return total(board.owned) == topics; });
  long widest = 0;
  for (const Count& owned : board.owned) {
    widest = std::max(widest, std::abs(owned * kProviders - topics));
  }

  ::kill(providers.front(), SIGKILL);
  const double failover_ms =
      wait_until([&] { return total(std::span(board.owned).subspan(1)) == topics; });
  for (const pid_t provider : providers) {
    ::kill(provider, SIGKILL);
    ::waitpid(provider, nullptr, 0);
  }
  return {{"owned_ms", owned_ms},
          {"uneven_percent", 100.0 * static_cast<double>(widest) / static_cast<double>(topics)},
          {"failover_ms", failover_ms}};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::report(measure, "listenload URL TOPICS", {argv + 1, argv + argc});
}
