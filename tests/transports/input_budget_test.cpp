#include <doctest/doctest.h>

#include <deque>
#include <list>
#include <random>

#include "support/manual_clock.hpp"
#include "transports/io/input_account.hpp"

namespace spillway::transports {
namespace {

using namespace std::chrono_literals;

struct BudgetRig {
  static constexpr std::size_t kMiB = std::size_t{1} << 20;
  static constexpr std::size_t kRead = std::size_t{256} << 10;

  // A connection with one message on its way, which it reads as a transport does.
  struct Sender final : InputAccount::Owner {
    Sender(BudgetRig& owner, std::size_t message_size) : rig(owner), size(message_size) {}

    // Returns false if it must wait.
    bool read(std::size_t most = kRead) {
      if (!cause.empty() || held == size) return false;
      const std::size_t free = rig.budget.is_tight() ? InputBudget::kAllowance : kRead;
      const std::size_t bytes =
          std::min({most, size - held, account ? account->room_for(size) : free});
      if (bytes == 0) return false;
      held += bytes;
      if (held == size) {
        account.reset();
      } else if (held > InputBudget::kAllowance) {
        const auto post = [&tasks = rig.tasks](std::function<void()> task) {
          tasks.push_back(std::move(task));
        };
        if (!account) account.emplace(rig.budget, rig.clock.timers, post, *this);
        account->set_held(held);
        account->on_read(bytes, false);
      }
      return true;
    }
    // Reads all but the last `withheld` bytes.
    void read_on(std::size_t withheld = 0) {
      while (held + withheld < size && read(std::min(kRead, size - withheld - held))) {
      }
    }

    bool is_input_held_up() const override { return is_paused; }
    void on_input_room() override { was_woken = true; }
    void on_input_evicted(const std::string& why) override {
      cause = why;
      held = 0;
      account.reset();
    }

    BudgetRig& rig;
    std::size_t size;
    std::size_t held = 0;
    std::optional<InputAccount> account;
    std::string cause;
    bool is_paused = false;
    bool was_woken = false;
  };

  Sender& add(std::size_t size) { return senders.emplace_back(*this, size); }
  Sender& add_stalled() {
    Sender& sender = add(16 * kMiB);
    sender.read_on(1);
    return sender;
  }
  void pass(Duration time) {
    clock.advance(time);
    for (; !tasks.empty(); tasks.pop_front()) tasks.front()();
  }
  // Stalled senders fill the budget, until one must wait.
  Sender& fill() {
    while (!budget.has_waiters()) add_stalled();
    return senders.back();
  }

  test::ManualClock clock;
  InputBudget budget{256 * kMiB};
  std::deque<std::function<void()>> tasks;
  std::list<Sender> senders;
};

TEST_CASE_FIXTURE(BudgetRig, "a stalled sender stays for as long as nobody waits for room") {
  for (int i = 0; i < 12; ++i) add_stalled();
  pass(1h);
  CHECK(budget.evictions == 0);
  senders.clear();
  CHECK(budget.used() == 0);
}

TEST_CASE_FIXTURE(BudgetRig, "stalled senders go when another waits, and only as many as needed") {
  Sender& waiting = fill();
  CHECK_FALSE(waiting.was_woken);
  pass(2s);
  CHECK(senders.front().cause.find("268435456 bytes (max_input)") != std::string::npos);
  CHECK(budget.evictions <= 2);
  CHECK(waiting.was_woken);
  waiting.read_on();
  CHECK(waiting.held == waiting.size);
}

TEST_CASE_FIXTURE(BudgetRig, "a small message does not wait behind large ones") {
  fill();
  Sender& small = add(kMiB);
  small.read_on();
  CHECK(small.held == kMiB);
}

TEST_CASE_FIXTURE(BudgetRig, "a newcomer does not wait for a long line of stalled senders") {
  for (int i = 0; i < 1000; ++i) add_stalled();
  Sender& newcomer = add(16 * kMiB);
  newcomer.read_on();
  pass(2s);
  newcomer.read_on();
  CHECK(newcomer.held == newcomer.size);
}

TEST_CASE_FIXTURE(BudgetRig,
                  "a sender that trickles, or that the router holds up, has 30 seconds") {
  Sender& with_one_read = add(kMiB);
  with_one_read.read();
  const Sender& with_a_batch = add_stalled();
  while (!budget.is_tight()) add_stalled();
  Sender& steady = add(16 * kMiB);
  steady.read_on(8 * kMiB);
  fill();
  for (Sender& sender : senders) sender.is_paused = &sender != &steady;
  for (int i = 0; i < 100; ++i) add_stalled();
  for (int second = 0; second < InputAccount::kMaxSeconds; ++second) {
    CHECK(budget.evictions == 0);
    steady.read(InputAccount::kMinBytesPerSecond);
    pass(1s);
  }
  CHECK_FALSE(steady.cause.empty());
  CHECK_FALSE(with_a_batch.cause.empty());
  CHECK(with_one_read.cause.empty());
}

TEST_CASE_FIXTURE(BudgetRig, "a sender that would have to wait in an exhausted budget is refused") {
  fill();
  budget.hold(100 * kMiB);
  CHECK(add_stalled().cause.find("no room") != std::string::npos);
}

TEST_CASE_FIXTURE(BudgetRig, "honest senders of any size all finish, within the budget") {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    for (int i = 0; i < 200; ++i) add(1 + random() % (kMiB << random() % 5));
    std::size_t peak = 0;
    for (bool has_progress = true; std::exchange(has_progress, false); pass(1ms)) {
      std::size_t held = 0;
      for (Sender& sender : senders) {
        has_progress = sender.read(1 + random() % kRead) || has_progress;
        held += sender.account ? sender.held : 0;
      }
      peak = std::max(peak, held);
    }
    CHECK(std::ranges::all_of(senders, [](const Sender& one) { return one.held == one.size; }));
    CHECK(peak > budget.limit() / 2);
    CHECK(peak <= budget.limit());
    CHECK(budget.used() == 0);
    senders.clear();
  }
}

}  // namespace
}  // namespace spillway::transports
