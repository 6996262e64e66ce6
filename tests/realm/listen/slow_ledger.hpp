// A ledger that answers when a test says so, as a shared log would.
#pragma once

#include <deque>
#include <utility>

#include "realm/listen/ledger.hpp"

namespace spillway::test {

class SlowLedger final : public realm::listen::Ledger {
 public:
  void claim(const realm::listen::Claim& /*claim*/, Verdict verdict) override {
    pending_.push_back(std::move(verdict));
    if (at_once) decide();
  }
  void release(std::string_view /*topic*/, std::string_view /*group*/,
               realm::listen::Epoch /*epoch*/, realm::listen::Ending /*why*/) override {}

  // Answers the oldest claim. False if there is none.
  bool decide(bool grant = true) {
    if (pending_.empty()) return false;
    const Verdict verdict = std::move(pending_.front());
    pending_.pop_front();
    last_ = next_id(last_);
    verdict(grant ? std::optional(last_) : std::nullopt);
    return true;
  }

  bool at_once = true;

 private:
  std::deque<Verdict> pending_;
  realm::listen::Epoch last_{};
};

}  // namespace spillway::test
