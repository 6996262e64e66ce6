// Calls in progress: progressive results, timeouts, cancellation and interruption.

#include "client/deliveries.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"

namespace spillway {
namespace {

// How many messages a handler reads ahead when it checks for an INTERRUPT.
constexpr std::size_t kMaxReadAhead = 4096;

const char* name_of(CancelMode mode) {
  if (mode == CancelMode::skip) return "skip";
  return mode == CancelMode::kill ? "kill" : "killnowait";
}

}  // namespace

void Client::Impl::handle_progress(RequestId id, const Result& result) {
  const auto request = sender_.restart_timeout(id);
  if (!request || request->settled() || leaving_) return;
  run_handler([&] {
    // A copy, because the handler may end the call.
    if (const auto handler = request->on_progress) (*handler)(result);
  });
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

// The router also has the timeout, but may interpret it in another unit.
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
  if (inbox_.size() < kMaxReadAhead) inbox_.fill(std::chrono::steady_clock::now());
  return inbox_.has_interrupt(id) || inbox_.complete();
}

void Client::Impl::interrupt(RequestId id) {
  std::unique_lock lock(invocations_mutex_);
  const auto entry = invocations_.extract(id);
  lock.unlock();
  run_handler([&] {
    if (const auto invocation = entry ? entry.mapped().lock() : nullptr) invocation->interrupt();
  });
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
