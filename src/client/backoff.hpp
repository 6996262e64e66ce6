// The pauses between a client's tries to connect. Not thread-safe.
#pragma once

#include <chrono>
#include <cstdint>
#include <random>

namespace spillway::client {

class Backoff {
 public:
  using Pause = std::chrono::milliseconds;

  // Requires 0 < first <= longest.
  Backoff(Pause first, Pause longest, std::uint32_t seed)
      : first_(first), longest_(longest), limit_(first), random_(seed) {}

  // Between half of the limit and all of it, so that clients which were cut off together do not
  // come back together. The limit then doubles.
  Pause next() {
    const Pause::rep most = limit_.count();
    limit_ = limit_ > longest_ / 2 ? longest_ : 2 * limit_;
    return Pause{std::uniform_int_distribution<Pause::rep>(most - most / 2, most)(random_)};
  }

  // Only a connection that lasted starts the pauses anew. Otherwise a router that admits clients
  // and then fails would be tried at the highest rate for ever.
  void on_connection_ended(Pause lasted) {
    if (lasted >= longest_) limit_ = first_;
  }

 private:
  Pause first_;
  Pause longest_;
  Pause limit_;
  std::minstd_rand random_;
};

}  // namespace spillway::client
