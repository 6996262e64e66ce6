// The configuration of one webhook.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "wamp/match/uri.hpp"

namespace spillway::webhooks {

using Milliseconds = std::chrono::milliseconds;

inline constexpr Milliseconds kLongestRetryDelay = std::chrono::hours{6};

struct Settings {
  std::string stream;
  std::string queue;
  std::string topic;  // the queue's filter, or empty for the whole stream
  wamp::Match match = wamp::Match::exact;
  bool starts_now = false;  // a new queue leaves out the events that are stored already
  std::string url;          // may hold a secret, so the log shows only its host
  std::string host;
  std::string ca_file;
  std::string signing_key;  // empty for none
  Milliseconds timeout{10'000};
  Milliseconds first_retry{2'000};
  std::uint64_t max_attempts = 12;
  std::uint64_t max_in_flight = 16;

  bool operator==(const Settings&) const = default;
};

}  // namespace spillway::webhooks
