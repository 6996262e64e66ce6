// The coordinator's handling of the limits on all of a realm's listeners together. Past one, the
// session that holds the most pays, so that it cannot keep the others out.
#include "base/log.hpp"
#include "listen/coordinator.hpp"

namespace spillway::listen {
namespace {

using Usage = std::size_t (*)(const ListenerPool&);

std::size_t memory_of(const ListenerPool& pool) { return pool.pattern.regex_memory(); }
std::size_t matches_of(const ListenerPool& pool) { return pool.assignments.size(); }

struct Share {
  std::size_t total = 0;
  ProviderListener* largest = nullptr;
};

// A pool's listeners share its cost.
Share share_of(const ListenersBySession::mapped_type& listeners, Usage usage) {
  Share share;
  std::size_t most = 0;
  for (const auto& [id, listener] : listeners) {
    const std::size_t sharing = listener->pool.listeners.size();
    const std::size_t part = (usage(listener->pool) + sharing - 1) / sharing;
    share.total += part;
    if (part <= most) continue;
    most = part;
    share.largest = listener.get();
  }
  return share;
}

Share largest_share(const ListenersBySession& sessions, Usage usage) {
  Share largest;
  for (const auto& [session, listeners] : sessions) {
    if (const Share share = share_of(listeners, usage); share.total > largest.total)
      largest = share;
  }
  return largest;
}

std::string describe_memory_limit(const Settings& settings) {
  return fmt::format("a realm's regular expressions may take {} bytes together",
                     settings.max_regex_memory);
}

}  // namespace

std::optional<realm::WampError> Coordinator::check_regex_memory(const realm::Session& session,
                                                                const Pattern& pattern,
                                                                const std::string& group) const {
  const std::size_t added = pattern.regex_memory();
  if (added == 0 || demand_index_.regex_memory() + added <= settings_.max_regex_memory ||
      demand_index_.has_regex_pool(pattern, group)) {
    return std::nullopt;
  }
  const auto own = listeners_by_session_.find(session.id);
  const std::size_t held =
      own == listeners_by_session_.end() ? 0 : share_of(own->second, memory_of).total;
  // It is admitted only if the session that must make room would still hold no less.
  if (held + 2 * added <= largest_share(listeners_by_session_, memory_of).total)
    return std::nullopt;
  return realm::WampError{realm::error::kLimitExceeded, describe_memory_limit(settings_)};
}

void Coordinator::enforce_limits_soon() {
  if (std::exchange(enforcing_limits_, true)) return;
  task_queue_.add([this](WorkUnits& /*budget*/) { return enforcing_limits_ = stop_costliest(); });
}

bool Coordinator::stop_costliest() {
  const bool for_memory = demand_index_.regex_memory() > settings_.max_regex_memory;
  if (!for_memory && !demand_index_.has_too_many_matches()) return false;
  ProviderListener* listener =
      largest_share(listeners_by_session_, for_memory ? memory_of : matches_of).largest;
  if (listener == nullptr) return false;

  const std::string limit =
      for_memory
          ? describe_memory_limit(settings_)
          : fmt::format("a realm's listeners may have {} matches, and {} more for each topic",
                        settings_.max_matches, kMatchesPerTopic);
  if (const Instant now = realm_.timers().now(); now >= quiet_until_) {
    quiet_until_ = now + std::chrono::seconds{10};
    realm_.log().warn(listener->session, "holds the most, so its listeners are stopped: {}", limit);
  }
  listener->stopping = true;
  allocator_.revoke_all(*listener, EndReason::unwanted);
  const Value notice{{"listener", listener->id},
                     {"pattern", listener->pool.pattern.text()},
                     {"reason", realm::error::kLimitExceeded},
                     {"message", limit}};
  realm_.broker().publish_meta_to(listener->session, realm::kOnRevoked, Value::array({notice}));
  stop(*listener);
  return true;
}

}  // namespace spillway::listen
