// A session's life cycle: joining, the thread's main loop, waiting for replies, and ending.
#include "client/session.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "client/errors.hpp"
#include "client/replies.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

constexpr const char* kCloseRealm = "wamp.close.close_realm";
constexpr const char* kGoodbyeAndOut = "wamp.close.goodbye_and_out";

thread_local const Client::Impl* session_of_this_thread = nullptr;

Instant now() { return std::chrono::steady_clock::now(); }

}  // namespace

Instant client::deadline_after(std::chrono::milliseconds timeout) {
  const Instant start = now();
  const auto longest = std::chrono::floor<std::chrono::milliseconds>(Instant::max() - start);
  return timeout < longest ? start + timeout : Instant::max();
}

Client::Impl::Impl(std::unique_ptr<transports::ClientChannel> channel, ClientOptions options,
                   std::unique_ptr<client::Reconnector> reconnector)
    : connection_(std::make_shared<client::Connection>(std::move(channel))),
      options_(std::move(options)),
      reconnector_(std::move(reconnector)) {
  if (auto reconnect = std::exchange(options_.reconnect, std::nullopt)) {
    on_disconnect_ = std::move(reconnect->on_disconnect);
    on_reconnect_ = std::move(reconnect->on_reconnect);
    renew_secret_ = std::move(reconnect->renew_secret);
  }
}

void Client::Impl::join(Value hello_details) {
  connection_->join(options_, std::move(hello_details));
  joined_ = true;
  thread_ = std::thread([self = shared_from_this()] { self->run(); });
}

std::shared_ptr<client::Connection> Client::Impl::connection() const {
  if (!reconnector_) return connection_;  // it never changes, so a publisher need not lock
  const std::lock_guard lock(connection_mutex_);
  return connection_;
}

void Client::Impl::wake() {
  connection()->channel->wake();
  if (reconnector_) reconnector_->wake();
}

void Client::Impl::leave() {
  if (!leaving_.exchange(true)) {
    std::unique_lock lock(connection_mutex_);
    joined_ = false;
    const auto joining = joining_.lock();
    connection_->channel->send_last(
        connection_->sender.encode(wamp::Goodbye{.reason = kCloseRealm}));
    lock.unlock();
    if (joining) joining->channel->close();
    wake();
  }
  if (on_own_thread()) return finish();
  std::unique_lock lock(mutex_);
  has_finished_.wait(lock, [this] { return finished_; });
}

void Client::Impl::release() {
  leave();
  if (on_own_thread()) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

bool Client::Impl::on_own_thread() const { return session_of_this_thread == this; }

void Client::Impl::run() {
  session_of_this_thread = this;
  do {
    serve_connection();
  } while (reconnect());
  finish();
  {
    // Destroy the handlers now. What they captured may include the Client itself.
    const auto subscriptions = std::exchange(subscriptions_, {});
    const auto procedures = std::exchange(procedures_, {});
    const auto detached_procedures = std::exchange(detached_procedures_, {});
    const auto on_disconnect = std::exchange(on_disconnect_, nullptr);
    const auto on_reconnect = std::exchange(on_reconnect_, nullptr);
    const auto renew_secret = std::exchange(renew_secret_, nullptr);
    const auto on_handler_error = std::exchange(options_.on_handler_error, nullptr);
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  has_finished_.notify_all();
}

void Client::Impl::serve_connection() {
  client::Inbox& inbox = connection_->inbox;
  while (!end_ && !leaving_) {
    if (inbox.empty() && inbox.complete()) break;
    if (inbox.empty() && !tasks_.has_ready()) {
      inbox.fill(std::min(connection_->sender.next_deadline(), tasks_.next_time()));
    }
    for (std::size_t left = inbox.size(); left > 0 && !end_ && !leaving_; --left) {
      handle_next(decoder_);
      if (tasks_.has_ready() || tasks_.has_due()) break;
    }
    expire_calls();
    if (!end_ && !leaving_) tasks_.make_due_ready();
    run_tasks();
  }
}

// Takes one task at a time, because a task that calls leave() re-enters here to run the rest.
void Client::Impl::run_tasks() {
  while (tasks_.has_ready()) {
    run_handler(tasks_.take_ready());
  }
}

void Client::Impl::handle_next(wamp::Decoder& decoder) {
  const auto [frame, position] = connection_->inbox.pop();
  if (!frame) return;
  auto message = decoder.decode(connection_->channel->serializer(), frame->bytes());
  if (!message) return abort(message.error().message);

  if (const auto* event = std::get_if<wamp::Event>(&*message)) {
    deliver(*event, position);
  } else if (auto* invocation = std::get_if<wamp::Invocation>(&*message)) {
    invoke(*invocation);
  } else if (const auto* stop = std::get_if<wamp::Interrupt>(&*message)) {
    interrupt(stop->request);
  } else if (const auto* unsubscribed = std::get_if<wamp::Unsubscribed>(&*message);
             unsubscribed != nullptr && unsubscribed->request == RequestId{}) {
    revoke_subscription(unsubscribed->details, position);
  } else if (const auto* unregistered = std::get_if<wamp::Unregistered>(&*message);
             unregistered != nullptr && unregistered->request == RequestId{}) {
    revoke_registration(unregistered->details, position);
  } else if (const auto request = client::request_id_of_reply(*message)) {
    handle_reply(*request, *message, position);
  } else if (auto end = client::session_end_of(*message)) {
    end_ = std::move(end);
    if (std::holds_alternative<wamp::Goodbye>(*message)) {
      connection_->channel->send_last(
          connection_->sender.encode(wamp::Goodbye{.reason = kGoodbyeAndOut}));
    }
  } else {
    abort(client::unexpected(*message));
  }
}

void Client::Impl::handle_reply(RequestId id, const wamp::Message& reply, std::uint64_t position) {
  if (const auto* result = std::get_if<wamp::Result>(&reply);
      result != nullptr && wamp::is_set(result->details, "progress")) {
    if (const auto part = client::outcome_of(reply, false))
      return handle_progress(id, part->result);
  }
  const auto request = connection_->sender.take(id);
  if (!request) return;  // it timed out, or no reply was wanted
  client::Outcome outcome = client::outcome_of(reply, request->keeps_encoding);
  if (request->on_reply) std::exchange(request->on_reply, nullptr)(outcome, position);
  settle(*request, std::move(outcome));
}

std::shared_ptr<client::Request> Client::Impl::new_request() {
  auto request = std::make_shared<client::Request>();
  request->session = weak_from_this();
  return request;
}

void Client::Impl::settle(client::Request& request, client::Outcome outcome) {
  if (on_own_thread()) request.on_progress = nullptr;  // it may own its call
  for (const client::Task& continuation : request.settle(std::move(outcome))) {
    if (!post(continuation)) continuation();
  }
}

void Client::Impl::wait_until_settled(client::Request& request) {
  if (on_own_thread()) {
    pump_until_settled(request);
  } else if (!request.wait()) {
    settle(request, client::timed_out());
  }
}

const client::Response& Client::Impl::await(client::Request& request) {
  wait_until_settled(request);
  return request.response();
}

void Client::Impl::pump_until_settled(client::Request& request) {
  while (!request.settled()) {
    if (const auto reply = connection_->inbox.take_reply(request.id)) {
      handle_reply(request.id, reply->message, reply->position);
    } else if (end_ || leaving_ || connection_->inbox.complete()) {
      settle(request, client::session_ended());
    } else if (now() >= request.deadline.load()) {
      settle(request, client::timed_out());
    } else {
      refuse_call_to_self(request.procedure);
      connection_->inbox.fill(request.deadline.load());
    }
  }
}

void Client::Impl::abort(const std::string& cause) {
  end_ = SessionEnd{.reason = client::kProtocolViolation, .message = cause};
  connection_->channel->send_last(
      connection_->sender.encode(wamp::Abort{.reason = client::kProtocolViolation}));
}

// The router's GOODBYE confirms that it has handled everything sent before ours.
void Client::Impl::await_goodbye() {
  const Instant deadline = client::deadline_after(options_.timeout);
  wamp::Decoder decoder(client::kMaxNesting);  // keeps a leaving handler's event valid
  while (!end_) {
    if (!connection_->inbox.empty()) {
      handle_next(decoder);
    } else if (connection_->inbox.complete()) {
      end_ = connection_lost();
    } else if (now() >= deadline) {
      end_ = SessionEnd{.reason = client::kTimeout,
                        .message = "the router did not answer GOODBYE in time"};
    } else {
      connection_->inbox.fill(deadline);
    }
  }
}

SessionEnd Client::Impl::connection_lost() const {
  return {.reason = client::kNetworkFailure, .message = connection_->channel->close_cause()};
}

void Client::Impl::close_connection(const std::string& reason) {
  connection_->channel->close();
  for (const auto& request : connection_->sender.take_all())
    settle(*request, client::session_ended(reason));
  interrupt_all();
}

// Re-entrant, because any handler that this runs may call leave(). Each step still happens once.
void Client::Impl::finish() {
  joined_ = false;
  await_goodbye();
  SessionEnd end = end_.value_or(SessionEnd{});
  end.dropped += events_discarded_;
  close_connection(end.reason);
  tasks_.close();  // before on_end, which may rely on the tasks' captures being destroyed
  run_tasks();
  run_handler([&] {
    if (options_.on_end) std::exchange(options_.on_end, nullptr)(end);
  });
}

void Client::Impl::report_handler_error() const {
  try {
    if (!options_.on_handler_error) throw;
    options_.on_handler_error(std::current_exception());
  } catch (const std::exception& error) {
    spdlog::error("a handler of session {} threw: {}", number(id()), quote(error.what()));
  } catch (...) {
    spdlog::error("a handler of session {} threw", number(id()));
  }
}

}  // namespace spillway
