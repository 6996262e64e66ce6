// What token checks need from the router: the time of day, HTTP, and another thread. Called on the
// realm's thread, where each callback also runs, in a later turn.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "auth/tokens/issuer.hpp"
#include "base/expected.hpp"

namespace spillway::auth {

class TokenServices {
 public:
  virtual ~TokenServices() = default;
  virtual std::chrono::system_clock::time_point time_of_day() const = 0;
  // Gives the body of a response with status 200.
  virtual void fetch(const JwksUrl& source, std::chrono::milliseconds timeout,
                     std::function<void(Expected<std::string>)> on_body) = 0;
  virtual void run_in_background(std::function<void()> work, std::function<void()> on_done) = 0;
};

}  // namespace spillway::auth
