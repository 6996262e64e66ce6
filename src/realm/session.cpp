#include "realm/session.hpp"

namespace spillway::realm {

void Session::report_backlog(std::function<void(const policy::BacklogReport&)> callback) const {
  std::optional<policy::BacklogReport> queue;
  if (resumable != nullptr) {
    resumable->flush();
    queue = resumable->report();
  }
  peer.report_backlog([callback = std::move(callback), queue, throttled = times_throttled,
                       limited = rate_limited](policy::BacklogReport report) {
    if (queue) {
      report.add_waiting(*queue);
      report.policy = queue->policy;
    }
    report.times_throttled += throttled;
    report.rate_limited += std::chrono::ceil<std::chrono::milliseconds>(limited);
    callback(report);
  });
}

}  // namespace spillway::realm
