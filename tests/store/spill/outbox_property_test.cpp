// Drives outboxes that share frames, a budget and a disk through random steps under every policy.
#include <map>
#include <random>

#include "policy/slow_client_policy.hpp"
#include "spill_rig.hpp"

namespace spillway::test {
namespace {

using std::chrono::milliseconds;

constexpr std::uint64_t kSubscriptions = 3;
constexpr std::uint64_t kMetaSubscription = 4;
constexpr std::uint64_t kReplies = 0;

struct Coverage {
  std::uint64_t spilled = 0;
  std::uint64_t dropped = 0;
  std::uint64_t evicted = 0;
  std::uint64_t drained = 0;
};

class Scenario {
 public:
  Scenario(unsigned seed, Policy policy, Coverage& coverage)
      : random_(seed),
        spill_(below(2) == 0 ? 3000 : 40'000, below(3) == 0 ? 15'000 + below(45'000) : 1 << 24),
        policy_(policy),
        changes_policy_(below(3) == 0),
        switches_notices_(below(3) == 0),
        coverage_(coverage) {
    for (int count = 0; count < 2; ++count) {
      OutboxRig& rig = spill_.add_outbox();
      rig.outbox.set_policy(random_limits(policy_));
      rig.outbox.push(OutboxRig::gap_switch(true));
    }
  }

  void run() {
    for (int step = 0; step < 250; ++step) {
      take_step();
      for (const OutboxRig& rig : spill_.rigs) check_account(rig);
    }
    for (OutboxRig& rig : spill_.rigs) {
      if (!notices_on_) rig.outbox.push(OutboxRig::gap_switch(true));
      rig.allow(1'000'000);
    }
    spill_.settle();
    for (const OutboxRig& rig : spill_.rigs) check_outcome(rig);
    CHECK(spill_.budget.used() == 0);
    CHECK(spill_.bytes_in_files() == 0);
  }

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  SlowClientPolicy random_limits(Policy policy) {
    const std::uint64_t scale = policy == Policy::disconnect ? 6 : 1;
    SlowClientPolicy limits{policy};
    const std::uint64_t which = 1 + below(7);
    if ((which & 1U) != 0) limits.max_events = scale * (8 + below(40));
    if ((which & 2U) != 0) limits.max_bytes = scale * (1500 + below(9000));
    if ((which & 4U) != 0) limits.max_age = milliseconds(scale * (100 + below(400)));
    return limits;
  }

  void push_to_all(const FrameRef& frame) {
    for (OutboxRig& rig : spill_.rigs) rig.outbox.push(frame);
  }

  // Serial numbers increase across all frames. `history_` lists those of each subscription.
  void publish() {
    const std::uint64_t dice = below(60);
    const std::uint64_t subscription = dice == 0   ? kReplies
                                       : dice == 1 ? kMetaSubscription
                                                   : 1 + below(kSubscriptions);
    history_[subscription].push_back(++serial_);
    if (subscription == kReplies) return push_to_all(OutboxRig::reply(serial_));
    const FrameKind kind = dice == 1   ? FrameKind::meta_event
                           : dice == 2 ? FrameKind::too_large
                                       : FrameKind::event;
    ++events_;
    losses_ += kind == FrameKind::too_large ? 1U : 0U;
    const FrameRef event =
        OutboxRig::event(subscription, serial_, std::to_string(below(4)), below(300), kind);
    if (event->is_loss_marker() || below(3) > 0) return push_to_all(event);
    const FrameRef head = OutboxRig::sharing(event, subscription);
    for (OutboxRig& rig : spill_.rigs) rig.outbox.push(below(3) == 0 ? event : head);
  }

  void take_step() {
    OutboxRig& rig = spill_.rigs[below(spill_.rigs.size())];
    const std::uint64_t dice = below(100);
    if (dice < 40) {
      for (std::uint64_t count = 1 + below(6); count > 0; --count) publish();
    } else if (dice < 65) {
      rig.flush_all();
    } else if (dice < 80) {
      rig.allow(below(4) == 0 ? below(50) : below(3));
    } else if (dice < 90) {
      spill_.log.work();
    } else if (dice < 96) {
      spill_.clock.advance(milliseconds(below(40)));
    } else if (dice < 98 && changes_policy_) {
      rig.outbox.set_policy(random_limits(static_cast<Policy>(below(5))));
    } else if (dice >= 98 && switches_notices_) {
      notices_on_ = !notices_on_;
      push_to_all(OutboxRig::gap_switch(notices_on_));
    }
  }

  void check_account(const OutboxRig& rig) {
    const policy::BacklogReport report = rig.outbox.report();
    REQUIRE(report.enqueued == events_);
    REQUIRE(report.enqueued == report.sent + report.queued_events + report.dropped);
    coverage_.spilled += report.spilled_bytes > 0 ? 1U : 0U;
    if (!changes_policy_ && policy::drops_events(policy_)) REQUIRE(report.spilled_bytes == 0);
  }

  struct Reading {
    std::uint64_t events = 0;
    std::uint64_t reported_dropped = 0;
    std::map<std::uint64_t, std::size_t> position;  // in each subscription's history
  };

  // Reads the messages as a client would. If gap notices stay on, they give the position of every
  // loss.
  Reading read(const OutboxRig& rig) {
    Reading reading;
    std::uint64_t last_serial = 0;
    bool subscribed_to_gaps = false;
    for (const Value& message : rig.received) {
      if (const int type = message[0]; type == 33 || type == 35) {
        subscribed_to_gaps = type == 33;
      } else if (message[0] == 36 && message[1] == OutboxRig::kOnGap) {
        REQUIRE(subscribed_to_gaps);
        const Value& notice = message[4][0];
        reading.reported_dropped += notice["dropped"].get<std::uint64_t>();
        reading.position[notice["subscription"]] += notice["dropped"].get<std::size_t>();
      } else {
        const bool is_reply = message[0] == 17;
        const std::uint64_t serial = message[is_reply ? 1 : 2];
        const std::uint64_t subscription = is_reply ? kReplies : message[1].get<std::uint64_t>();
        REQUIRE(serial > std::exchange(last_serial, serial));
        const std::size_t position = reading.position[subscription]++;
        if (!switches_notices_) REQUIRE(history_[subscription].at(position) == serial);
        reading.events += is_reply ? 0U : 1U;
      }
    }
    return reading;
  }

  void check_outcome(const OutboxRig& rig) {
    check_account(rig);
    const policy::BacklogReport report = rig.outbox.report();
    Reading reading = read(rig);
    CHECK(reading.events == report.sent);
    CHECK(report.queued_events == 0);
    ++(rig.evicted ? coverage_.evicted : coverage_.drained);
    if (rig.evicted) return;

    coverage_.dropped += report.dropped - losses_;
    CHECK(reading.reported_dropped == report.dropped);
    CHECK_FALSE(rig.slow);
    for (const auto& [subscription, serials] : history_) {
      CHECK(reading.position[subscription] == serials.size());
    }
    if (!changes_policy_ && !policy::drops_events(policy_)) CHECK(report.dropped == losses_);
  }

  std::mt19937_64 random_;
  SpillRig spill_;
  Policy policy_;
  bool changes_policy_;
  bool switches_notices_;
  Coverage& coverage_;
  bool notices_on_ = true;
  std::uint64_t serial_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t losses_ = 0;
  std::map<std::uint64_t, std::vector<std::uint64_t>> history_;
};

TEST_CASE("under every policy order holds, the account balances, and notices add up to dropped") {
  for (const Policy policy : {Policy::notify, Policy::drop_oldest, Policy::drop_newest,
                              Policy::conflate, Policy::disconnect}) {
    CAPTURE(policy);
    Coverage coverage;
    for (unsigned seed = 1; seed <= 40; ++seed) {
      CAPTURE(seed);
      Scenario(seed, policy, coverage).run();
    }
    // Make sure that the scenarios exercised the checks above.
    CHECK(coverage.spilled > 0);
    CHECK(coverage.dropped > 0);
    CHECK(coverage.evicted > 0);
    CHECK(coverage.drained > 20);
  }
}

}  // namespace
}  // namespace spillway::test
