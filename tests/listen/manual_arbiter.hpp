// An ownership arbiter that decides claims when the test says so, like a cluster's shared log.
#pragma once

#include <deque>
#include <utility>

#include "listen/ownership_arbiter.hpp"

namespace spillway::test {

class ManualArbiter final : public listen::OwnershipArbiter {
 public:
  void claim(const listen::OwnershipClaim& /*claim*/, ClaimCallback callback) override {
    pending_.push_back(std::move(callback));
    if (at_once) decide();
  }
  void release(std::string_view /*topic*/, std::string_view /*group*/, listen::Epoch /*epoch*/,
               listen::EndReason /*why*/) override {}

  // Decides the oldest claim. False if there is none.
  bool decide(bool grant = true) {
    if (pending_.empty()) return false;
    const ClaimCallback callback = std::move(pending_.front());
    pending_.pop_front();
    last_ = next_id(last_);
    callback(grant ? std::optional(last_) : std::nullopt);
    return true;
  }

  bool at_once = true;

 private:
  std::deque<ClaimCallback> pending_;
  listen::Epoch last_{};
};

}  // namespace spillway::test
