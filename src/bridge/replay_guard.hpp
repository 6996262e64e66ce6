// Remembers the signed requests that a router has accepted, so that it accepts none twice. Whatever
// it has to forget, it refuses by its timestamp. Thread-safe.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

namespace spillway::bridge {

using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

class ReplayGuard {
 public:
  // How far a request's timestamp may be from the router's clock, as in Crossbar.
  static constexpr std::chrono::seconds kWindow{300};

  struct Capacity {
    std::size_t per_signer = 100'000;
    std::size_t total = 500'000;
  };

  enum class Verdict : std::uint8_t { fresh, replayed, too_old, full };

  // An earlier run of the router may have accepted what was signed before `started`.
  ReplayGuard(WallTime started, Capacity capacity) : oldest_(started), capacity_(capacity) {}

  // The signature must have been verified. Only a fresh request is remembered.
  Verdict admit(const std::string& signer, WallTime timestamp, std::string_view signature,
                WallTime now);

 private:
  struct Signer {
    std::set<std::pair<WallTime, std::uint64_t>> seen;  // with the start of each signature
    WallTime forgotten_through = WallTime::min();
  };

  void forget_expired(Signer& signer);

  std::mutex mutex_;
  WallTime oldest_;  // that is accepted; it stays if the clock is set back
  const Capacity capacity_;
  std::map<std::string, Signer> signers_;
  std::string last_swept_;
  std::size_t total_ = 0;
};

}  // namespace spillway::bridge
