// One connection's part of the InputBudget, for as long as it holds more than the allowance. It
// says how much may be read, and finds a sender that stalls while others wait for room. It does no
// I/O, and is owned by its timers' thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/timers.hpp"
#include "transports/io/event_loop.hpp"
#include "transports/io/input_budget.hpp"

namespace spillway::transports {

class InputAccount {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // Whether it is the router that holds the input up, and not the client.
    virtual bool is_input_held_up() const = 0;
    // These two may destroy the account.
    virtual void on_input_room() = 0;
    virtual void on_input_evicted(const std::string& cause) = 0;
  };
  // Runs a task on the timers' thread. Any thread may call it.
  using Post = std::function<void(std::function<void()>)>;

  // While others wait, a sender must keep up this rate, and finish within this time.
  static constexpr std::size_t kMinBytesPerSecond = std::size_t{16} << 10;
  static constexpr int kMaxSeconds = 30;
  static constexpr int kSlowSecondsOfSmallClaim = 5;

  InputAccount(InputBudget& budget, Timers& timers, Post post, Owner& owner);
  InputAccount(const InputAccount&) = delete;
  InputAccount& operator=(const InputAccount&) = delete;
  ~InputAccount();

  // How many bytes may be read now, of an unfinished message that will take `message_size`. After
  // zero, one of the owner's last two calls follows, or has been made.
  std::size_t room_for(std::size_t message_size);
  void on_read(std::size_t bytes, bool finished_message);
  void set_held(std::size_t bytes);
  // Calls the owner's on_input_evicted(), with `what` at the end of the cause.
  void evict(std::string_view what);

 private:
  bool is_waiting() const { return has_claim_ && !claim_.is_granted; }
  void release_claim();
  void restart_clock();
  void check_progress();

  InputBudget& budget_;
  Owner& owner_;
  // Set to null on destruction, so that a task that is already posted does nothing.
  std::shared_ptr<InputAccount*> self_ = std::make_shared<InputAccount*>(this);
  InputBudget::Claim claim_;
  bool has_claim_ = false;
  std::size_t held_ = 0;  // the budget knows only claim_.held of it while there is a claim
  Timer check_;
  std::size_t read_since_check_ = 0;
  int seconds_ = 0;
  int slow_seconds_ = 0;
};

// Keeps an account for a connection while it holds more than the allowance. `budget` may be null.
inline void account_for(std::size_t held, std::unique_ptr<InputAccount>& account,
                        InputBudget* budget, EventLoop& loop, InputAccount::Owner& owner) {
  if (held <= InputBudget::kAllowance || budget == nullptr) return account.reset();
  if (!account) {
    account = std::make_unique<InputAccount>(*budget, loop.timers(),
                                             std::bind_front(&EventLoop::post, &loop), owner);
  }
  account->set_held(held);
}

// Like InputAccount::room_for(), for a connection that may have no account.
inline std::size_t room_to_read(InputAccount* account, const InputBudget* budget,
                                const auto& message_size) {
  if (account != nullptr) return account->room_for(message_size());
  return budget != nullptr && budget->is_tight() ? InputBudget::kAllowance : SIZE_MAX;
}

}  // namespace spillway::transports
