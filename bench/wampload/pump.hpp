// The measured loop: it publishes and reads on one thread, and never sleeps.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "connection.hpp"
#include "options.hpp"

namespace wampload {

constexpr const char* kTopic = "bench.topic";
constexpr const char* kOwnTopics = "bench.topic.";

inline std::string own_topic(const std::string& prefix, std::uint64_t number) {
  return prefix + "t" + std::to_string(number);
}

using Group = std::vector<Connection>;

template <typename Count>
std::uint64_t total(const Group& group, Count count) {
  std::uint64_t sum = 0;
  for (const Connection& connection : group) sum += std::invoke(count, connection);
  return sum;
}

// Publishes `to_publish` events and reads until each reader has `expected`, or nothing has moved
// for three seconds. Past the timeout it publishes no more, but still reads what is under way.
// Returns the seconds until the last progress.
double pump(const Options& options, Group& publishers, Group& readers, std::uint64_t to_publish,
            std::uint64_t expected);

}  // namespace wampload
