// The interface that grants topic ownerships and their epochs. A standalone router grants each
// claim at once, and a cluster decides through its shared log. Calls and callbacks are on the
// realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "wamp/messages/ids.hpp"

namespace spillway::listen {

enum class Epoch : std::uint64_t {};
enum class ListenerId : std::uint64_t {};
enum class OfferId : std::uint64_t {};

// Why an ownership ends. The owner is not notified of `released`, which it asked for itself.
enum class EndReason : std::uint8_t {
  unwanted,
  heartbeat,
  rebalance,
  drain,
  deleted,
  shutdown,
  not_authorized,
  cluster,
  released,
};

// The string views are valid only during the call.
struct OwnershipClaim {
  std::string_view topic;
  std::string_view group;
  SessionId session{};
  ListenerId listener{};
  OfferId offer{};
  Epoch replaces{};                      // the epoch that a handover replaces, or zero
  EndReason why = EndReason::rebalance;  // why the replaced ownership ends
};

class OwnershipArbiter {
 public:
  using ClaimCallback = std::function<void(std::optional<Epoch>)>;

  virtual ~OwnershipArbiter() = default;

  // Calls `callback` once, either synchronously or later, but never from inside another call into
  // the realm. It gets an epoch above all earlier epochs of the topic and group, or nullopt if
  // another claim won. Until then, the realm makes no other claim for that topic and group.
  virtual void claim(const OwnershipClaim& claim, ClaimCallback callback) = 0;
  // Has no effect if the epoch has been replaced.
  virtual void release(std::string_view topic, std::string_view group, Epoch epoch,
                       EndReason why) = 0;
  virtual void forget(SessionId /*session*/, ListenerId /*listener*/) {}
};

// The arbiter of a standalone router, where every claim wins at once.
class StandaloneArbiter final : public OwnershipArbiter {
 public:
  explicit StandaloneArbiter(Epoch last = {}) : last_(last) {}

  void claim(const OwnershipClaim& /*claim*/, ClaimCallback callback) override {
    last_ = next_id(last_);
    callback(last_);
  }
  void release(std::string_view /*topic*/, std::string_view /*group*/, Epoch /*epoch*/,
               EndReason /*why*/) override {}

 private:
  Epoch last_;
};

}  // namespace spillway::listen
