#include "client/reconnector.hpp"

#include "base/crypto.hpp"
#include "client/errors.hpp"

namespace spillway::client {
namespace {

// An anonymous client's ID is its only proof that the parked state is its own.
constexpr std::size_t kRandomIdBytes = 16;

constexpr std::string_view kClusterUnavailable = "spillway.error.cluster_unavailable";

}  // namespace

bool is_passing_end(std::string_view reason) {
  return reason == kNetworkFailure || reason == kTimeout || reason == kUnavailable ||
         reason == kClusterUnavailable || reason == "wamp.close.system_shutdown" ||
         reason == "spillway.error.too_many_failures";
}

bool is_passing_refusal(std::string_view error) {
  return error == kUnavailable || error == kClusterUnavailable ||
         error == "wamp.error.authorization_failed";
}

Reconnector::Reconnector(Dial dial, const ReconnectOptions& options, Value hello_details)
    : dial_(std::move(dial)),
      hello_(std::move(hello_details)),
      backoff_(options.first_pause, options.longest_pause, std::random_device{}()) {
  if (options.first_pause.count() <= 0 || options.longest_pause < options.first_pause) {
    throw Error(kInvalidArgument, "first_pause must be above zero, and at most longest_pause");
  }
  if (options.ping_after.count() < 0) {
    throw Error(kInvalidArgument, "ping_after must not be negative");
  }
  hello_["authextra"]["resume"] = options.resume_id.empty()
                                      ? crypto::to_hex(crypto::random_bytes(kRandomIdBytes))
                                      : options.resume_id;
}

Value Reconnector::hello() const {
  Value details = hello_;
  if (position_) details["authextra"]["resume_after"] = number(*position_);
  return details;
}

void Reconnector::on_welcome(bool resumed) {
  welcomed_at_ = std::chrono::steady_clock::now();
  all_resumed_ = all_resumed_ && resumed;
  // The position belongs to the state that is gone. The new state would report it as unknown.
  if (!resumed) position_.reset();
  resumed_after_ = position_;
}

void Reconnector::on_connection_ended() {
  backoff_.on_connection_ended(
      std::chrono::floor<Backoff::Pause>(std::chrono::steady_clock::now() - welcomed_at_));
}

void Reconnector::sleep_until(Instant deadline) {
  std::unique_lock lock(mutex_);
  woken_.wait_until(lock, deadline, [this] { return is_woken_; });
  is_woken_ = false;
}

void Reconnector::wake() {
  const std::lock_guard lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

}  // namespace spillway::client
