// Calls: sending them, progressive results, timeouts, cancellation and interruption.
#include <algorithm>
#include <utility>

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

void send_cancel(client::Connection& connection, RequestId id, CancelMode mode) {
  connection.channel->send(connection.sender.encode(wamp::Cancel{id, {{"mode", name_of(mode)}}}));
}

}  // namespace

void Client::Impl::call(const std::shared_ptr<client::Request>& request, std::string_view procedure,
                        const wamp::Payload& payload, const CallOptions& options) const {
  const auto current = connection();
  request->procedure = procedure;
  Value wire = client::options_from(options.extra);
  if (options.timeout) request->deadline = client::deadline_after(*options.timeout);
  if (options.timeout && request->deadline.load() != Instant::max()) {
    request->timeout = options.timeout;
    // To a router, zero means no timeout.
    if (current->dealer_times_out)
      wire["timeout"] = std::max<std::int64_t>(options.timeout->count(), 1);
  }
  if (options.on_progress) {
    request->on_progress =
        std::make_shared<const std::function<void(const Result&)>>(options.on_progress);
    wire["receive_progress"] = true;
  }
  current->sender.send(
      wamp::Call{.options = std::move(wire), .procedure = procedure, .payload = payload}, request);
}

void Client::Impl::call(const std::shared_ptr<client::Request>& request, std::string_view procedure,
                        const Value& args, const Value& kwargs, const CallOptions& options) const {
  call(request, procedure, connection()->sender.pack(args, kwargs).view(), options);
}

void Client::Impl::handle_progress(RequestId id, const Result& result) {
  const auto request = connection_->sender.restart_timeout(id);
  if (!request || request->settled() || leaving_) return;
  run_handler([&] {
    // A copy, because the handler may end the call.
    if (const auto handler = request->on_progress) (*handler)(result);
  });
}

void Client::Impl::cancel(client::Request& request, CancelMode mode) {
  // In this order: the requests of one connection are all settled before the next takes its place.
  const auto current = connection();
  if (request.settled()) return;
  if (current->dealer_cancels) return send_cancel(*current, request.id, mode);
  current->sender.take(request.id);
  settle(request, Error(client::kCanceled, "the call was cancelled"));
}

// The router also has the timeout, but may interpret it in another unit.
void Client::Impl::expire_calls() {
  for (const auto& overdue : connection_->sender.take_overdue(std::chrono::steady_clock::now())) {
    settle(*overdue, client::timed_out());
    if (connection_->dealer_cancels)
      send_cancel(*connection_, overdue->id, CancelMode::kill_no_wait);
  }
}

void Client::Impl::watch_for_interrupt(const std::shared_ptr<Invocation::Impl>& invocation) {
  const std::lock_guard lock(invocations_mutex_);
  invocations_.insert_or_assign(invocation->request(), invocation);
}

void Client::Impl::forget_invocation(RequestId id) {
  const std::lock_guard lock(invocations_mutex_);
  // A live one with this id belongs to a later connection.
  const auto found = invocations_.find(id);
  if (found != invocations_.end() && found->second.expired()) invocations_.erase(found);
}

bool Client::Impl::has_interrupt_waiting(RequestId id) {
  if (!on_own_thread()) return false;
  if (connection_->inbox.size() < kMaxReadAhead)
    connection_->inbox.fill(std::chrono::steady_clock::now());
  return connection_->inbox.has_interrupt(id) || connection_->inbox.complete();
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
