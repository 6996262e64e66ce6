// What can happen to a call under way: progress, a timeout, cancelling and interruption.
#include <utility>

#include "client/deliveries.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"
#include "wamp/options.hpp"

namespace spillway {
namespace {

// A handler that asks whether it is interrupted reads no further ahead than this.
constexpr std::size_t kMostSetAside = 4096;

const char* name_of(CancelMode mode) {
  if (mode == CancelMode::skip) return "skip";
  return mode == CancelMode::kill ? "kill" : "killnowait";
}

}  // namespace

void Client::Impl::handle_progress(RequestId id, const Result& result) {
  const auto request = sender_.renew(id);
  if (!request || request->settled() || leaving_) return;
  try {
    // A copy, because the handler may end the call.
    if (const auto handler = request->on_progress) (*handler)(result);
  } catch (...) {
    report_handler_error();
  }
}

void Client::Impl::cancel(client::Request& request, CancelMode mode) {
  if (request.settled()) return;
  if (dealer_cancels_) return send_cancel(request.id, mode);
  sender_.take(request.id);
  settle(request, Error(client::kCanceled, "the call was cancelled"));
}

void Client::Impl::send_cancel(RequestId id, CancelMode mode) {
  channel_->send(sender_.encode(wamp::Cancel{id, {{"mode", name_of(mode)}}}));
}

// The router has the timeout too, but may count it in another unit.
void Client::Impl::expire_calls() {
  for (const auto& overdue : sender_.take_overdue(std::chrono::steady_clock::now())) {
    settle(*overdue, client::timed_out());
    if (dealer_cancels_) send_cancel(overdue->id, CancelMode::kill_no_wait);
  }
}

void Client::Impl::watch_for_interrupt(const std::shared_ptr<Invocation::Impl>& invocation) {
  const std::lock_guard lock(invocations_mutex_);
  invocations_.insert_or_assign(invocation->request(), invocation);
}

void Client::Impl::forget_invocation(RequestId id) {
  const std::lock_guard lock(invocations_mutex_);
  invocations_.erase(id);
}

bool Client::Impl::has_interrupt_waiting(RequestId id) {
  if (!on_own_thread()) return false;
  if (inbox_.size() < kMostSetAside) inbox_.fill(std::chrono::steady_clock::now());
  return inbox_.holds_interrupt(id) || inbox_.complete();
}

void Client::Impl::interrupt(RequestId id) {
  std::unique_lock lock(invocations_mutex_);
  const auto entry = invocations_.extract(id);
  lock.unlock();
  try {
    if (const auto invocation = entry ? entry.mapped().lock() : nullptr) invocation->interrupt();
  } catch (...) {
    report_handler_error();
  }
}

void Client::Impl::interrupt_all() {
  while (true) {
    std::unique_lock lock(invocations_mutex_);
    if (invocations_.empty()) return;
    const RequestId id = invocations_.begin()->first;
    lock.unlock();
    interrupt(id);
  }
}

}  // namespace spillway
