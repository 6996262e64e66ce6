// The [realm.resume] table of the configuration, and the roles that set `resume`.
#pragma once

#include <chrono>
#include <cstddef>
#include <set>
#include <string>

namespace spillway::resume {

struct Settings {
  std::chrono::milliseconds window{120'000};  // zero turns resuming off
  std::size_t max_sessions = 100'000;
  std::size_t max_per_authid = 16;
  std::set<std::string, std::less<>> roles;  // whose clients are resumable without an ID

  bool is_enabled() const { return window.count() > 0; }
};

}  // namespace spillway::resume
