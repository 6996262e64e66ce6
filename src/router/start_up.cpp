#include "router/start_up.hpp"

#include <thread>

#include "policy/log.hpp"
#include "router/run_on.hpp"

namespace spillway::router {
namespace {

constexpr std::chrono::seconds kPatienceWithoutNats{2};
// Beyond the lease of an earlier run of this node, and enough for JetStream to elect its leaders.
constexpr std::chrono::seconds kPatienceWithNats{15};
constexpr std::chrono::milliseconds kAskEvery{5};

}  // namespace

std::optional<Failure> await_readiness(HostedRealm& hosted, Instant started, Duration lease) {
  for (;; std::this_thread::sleep_for(kAskEvery)) {
    std::optional<std::string> unready;
    std::optional<std::string> refusal;
    bool is_cut_off = false;
    run_on(hosted.home, [&] {
      for (const auto& feature : hosted.features) {
        if (!unready) unready = feature->unready();
        if (!refusal) refusal = feature->refusal();
        is_cut_off = is_cut_off || feature->is_cut_off();
      }
    });
    if (refusal) return Failure{fmt::format("realm {}: {}", quote(hosted.name), *refusal)};
    if (!unready) return std::nullopt;
    const Duration patience = is_cut_off ? kPatienceWithoutNats : lease + kPatienceWithNats;
    if (std::chrono::steady_clock::now() - started < patience) continue;
    spdlog::warn("realm {} serves its own clients, and joins the cluster when it can: {}",
                 hosted.name, *unready);
    return std::nullopt;
  }
}

}  // namespace spillway::router
