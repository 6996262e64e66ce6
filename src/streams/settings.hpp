// The configuration of a realm's streams.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/records.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::streams {

struct StreamSettings {
  std::string name;
  std::string topic;
  wamp::Match match = wamp::Match::exact;
  store::Retention retention;

  store::TopicFilter topics() const { return {topic, match}; }
};

// Limits on all of a realm's queues together. They are not keys of the configuration.
struct QueueLimits {
  std::size_t fetches = 64;  // pending in the store, for each stream
  // Past this, a queue fetches little, and only once it has delivered all that it holds.
  std::size_t undelivered_bytes = std::size_t{64} << 20;
  // Past this, a member gets no more than the default of max_in_flight.
  std::size_t deliveries = 500'000;
};

struct Settings {
  std::vector<StreamSettings> streams;  // no two overlap
  QueueLimits queue_limits;
};

// Whether some topic matches both the stream and the pattern.
bool overlaps(const StreamSettings& stream, wamp::Match match, std::string_view pattern);

}  // namespace spillway::streams
