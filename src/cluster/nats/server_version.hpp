// Checks a nats-server's version for known replication bugs. Any thread may call this.
#pragma once

#include <array>
#include <charconv>
#include <string_view>

namespace spillway::cluster::nats {

// Whether a replica can diverge from the others after an ordinary failure. False for a version that
// cannot be parsed.
inline bool can_drift(std::string_view version) {
  // Before 2.10.23, a former leader keeps entries that no quorum accepted. Before 2.10.26, a
  // replica that is stopped while it catches up never gets the rest.
  constexpr std::array kFirstSafe{2U, 10U, 26U};
  std::array<unsigned, 3> numbers{};
  for (unsigned& number : numbers) {
    const auto [end, error] =
        std::from_chars(version.data(), version.data() + version.size(), number);
    if (error != std::errc{}) return false;
    version.remove_prefix(static_cast<std::size_t>(end - version.data()));
    if (version.starts_with('.')) version.remove_prefix(1);
  }
  return numbers < kFirstSafe;
}

}  // namespace spillway::cluster::nats
