// The memory that a router's unfinished handshakes and logins hold together. When they need more,
// the largest is evicted, so a small one always gets through. Any thread may use the budget, and
// each claim is owned by one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace spillway::policy {

class LoginBudget {
 public:
  class Claim;

 private:
  // The largest comes first, and of equal ones the oldest.
  using Claims = std::multimap<std::size_t, Claim*, std::greater<>>;

 public:
  static constexpr std::size_t kDefaultLimit = std::size_t{64} << 20;

  // The budget as one thread uses it. It must outlive its claims.
  struct Account {
    LoginBudget& budget;
    std::function<void(std::function<void()>)> post;  // from any thread to that one
  };

  class Claim {
   public:
    // `on_evicted` runs in a later turn, if the claim still exists, and must free the memory.
    Claim(const Account& account, std::function<void()> on_evicted);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { resize(0); }

    // Does nothing once the claim is evicted.
    void resize(std::size_t bytes);

   private:
    friend class LoginBudget;

    const Account& account_;
    const std::shared_ptr<std::function<void()>> on_evicted_;
    // The budget's mutex guards these.
    std::optional<Claims::iterator> entry_;
    bool is_evicted_ = false;
  };

  explicit LoginBudget(std::size_t limit = kDefaultLimit) : limit_(limit) {}

  std::size_t used() const;
  std::uint64_t evictions() const;
  // What an evicted client is told.
  std::string refusal() const;

 private:
  void remove(Claim& claim);
  void evict(Claim& claim);

  const std::size_t limit_;
  mutable std::mutex mutex_;
  Claims claims_;
  std::size_t used_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace spillway::policy
