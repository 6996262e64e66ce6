// The limits on what one client may ask of the router: the [limits] table of the configuration.
#pragma once

#include <chrono>
#include <cstddef>

namespace spillway::policy {

inline constexpr std::size_t kMaxAuthidLength = 256;

struct Limits {
  std::size_t max_message = std::size_t{16} << 20;
  std::size_t max_login_message = std::size_t{64} << 10;  // a HELLO or an AUTHENTICATE
  std::size_t max_input = std::size_t{256} << 20;         // all unfinished messages together
  std::size_t max_nesting = 128;
  std::size_t max_uri_length = 1024;
  std::size_t max_subscriptions = 100'000;
  std::size_t max_registrations = 100'000;
  std::size_t max_pending_calls = 100'000;
  std::size_t max_state = std::size_t{4} << 30;       // bytes per realm: see realm::StateBudget
  std::size_t max_retained = std::size_t{256} << 20;  // bytes per realm
  std::size_t max_testaments = std::size_t{1} << 20;  // bytes per session
  std::size_t max_schedules = std::size_t{1} << 30;   // bytes per realm
  std::size_t max_connections = 100'000;
  std::size_t max_connections_per_address = 0;  // zero: no limit
  std::size_t max_connections_per_authid = 1'000'000;
  std::chrono::milliseconds hello_timeout{10'000};
  std::chrono::milliseconds ping_interval{30'000};  // zero: never ping
  std::chrono::milliseconds ping_timeout{30'000};
};

}  // namespace spillway::policy
