// A queue's delivery as a webhook sends it: the body, its signature, and when to try again. Any
// thread may call these.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "transports/http/http_client.hpp"
#include "webhooks/settings.hpp"

namespace spillway::webhooks {

struct Delivery {
  // Reads an event of spillway.queue.on_message. The payload's bytes are kept as they are.
  static Delivery parse(std::string_view json);

  std::uint64_t id = 0;
  std::uint64_t sequence = 0;
  std::uint64_t publication = 0;
  std::uint64_t attempt = 0;
  std::string body;  // the event without `delivery`, which only its session can use
};

// The POST, with the headers of the Standard Webhooks specification.
transports::HttpClient::Request request_for(const Settings& settings, Delivery delivery,
                                            std::chrono::sys_seconds now);

// The pause after a failed attempt, counted from 1. `jitter` is from 0 to 1.
Milliseconds retry_delay(const Settings& settings, std::uint64_t attempt, double jitter,
                         std::optional<std::chrono::seconds> retry_after);

}  // namespace spillway::webhooks
