// The seam through which every ownership is decided. It is called, and answers, on the realm's
// thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "wamp/ids.hpp"

namespace spillway::realm::listen {

enum class Epoch : std::uint64_t {};
enum class ListenerId : std::uint64_t {};
enum class OfferId : std::uint64_t {};

// Why an ownership ends. An owner is not told of what it asked for.
enum class Ending : std::uint8_t {
  unwanted,
  heartbeat,
  rebalance,
  drain,
  deleted,
  shutdown,
  not_authorized,
  cluster,
  given_up,
};

// The views last for the call.
struct Claim {
  std::string_view topic;
  std::string_view group;
  SessionId session{};
  ListenerId listener{};
  OfferId offer{};
  Epoch replaces{};                // the ownership that is handed over, or zero
  Ending why = Ending::rebalance;  // that one ends
};

class Ledger {
 public:
  using Verdict = std::function<void(std::optional<Epoch>)>;

  virtual ~Ledger() = default;

  // Calls `verdict` once, now or later but not from inside another call of the realm: with an epoch
  // above every earlier one of the topic and group, or with none if another claim won. The realm
  // makes no second claim of that topic and group meanwhile.
  virtual void claim(const Claim& claim, Verdict verdict) = 0;
  // Means nothing if the epoch has been replaced.
  virtual void release(std::string_view topic, std::string_view group, Epoch epoch, Ending why) = 0;
  // The listener has stopped.
  virtual void forget(SessionId /*session*/, ListenerId /*listener*/) {}
};

// A router on its own has no rival, so each claim wins at once.
class LocalLedger final : public Ledger {
 public:
  explicit LocalLedger(Epoch last = {}) : last_(last) {}

  void claim(const Claim& /*claim*/, Verdict verdict) override {
    last_ = next_id(last_);
    verdict(last_);
  }
  void release(std::string_view /*topic*/, std::string_view /*group*/, Epoch /*epoch*/,
               Ending /*why*/) override {}

 private:
  Epoch last_;
};

}  // namespace spillway::realm::listen
