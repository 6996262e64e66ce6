// A session's life cycle: joining, the thread's main loop, waiting for replies, and ending.
#include "client/session.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "client/errors.hpp"
#include "client/login.hpp"
#include "client/replies.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

constexpr const char* kCloseRealm = "wamp.close.close_realm";
constexpr const char* kGoodbyeAndOut = "wamp.close.goodbye_and_out";

thread_local const Client::Impl* session_of_this_thread = nullptr;

Instant now() { return std::chrono::steady_clock::now(); }

std::string unexpected(const wamp::Message& message) {
  return "the router sent an unexpected " + std::string(wamp::name_of(wamp::type_of(message)));
}

}  // namespace

Instant client::deadline_after(std::chrono::milliseconds timeout) {
  const Instant start = now();
  const auto longest = std::chrono::floor<std::chrono::milliseconds>(Instant::max() - start);
  return timeout < longest ? start + timeout : Instant::max();
}

Client::Impl::Impl(std::unique_ptr<transports::ClientChannel> channel, ClientOptions options)
    : channel_(std::move(channel)), options_(std::move(options)) {}

void Client::Impl::join(Value hello_details) {
  // A failed send is reported through the inbox.
  channel_->send(sender_.encode(wamp::Hello{options_.realm, std::move(hello_details)}));
  const Instant deadline = client::deadline_after(options_.timeout);
  FrameRef frame;
  wamp::Message response = await_login_reply(frame, deadline);
  if (const auto* challenge = std::get_if<wamp::Challenge>(&response)) {
    const std::string signature = client::answer_challenge(options_, *challenge);
    channel_->send(sender_.encode(wamp::Authenticate{.signature = signature}));
    response = await_login_reply(frame, deadline);
  }
  const auto* welcome = std::get_if<wamp::Welcome>(&response);
  if (welcome == nullptr) throw Error(client::kProtocolViolation, unexpected(response));

  id_ = welcome->session;
  const Value& roles = wamp::member(welcome->details, "roles");
  dealer_cancels_ = wamp::announces(roles, "dealer", "call_canceling");
  dealer_times_out_ = wamp::announces(roles, "dealer", "call_timeout");
  joined_ = true;
  thread_ = std::thread([self = shared_from_this()] { self->run(); });
}

wamp::Message Client::Impl::await_login_reply(FrameRef& frame, Instant deadline) {
  while (inbox_.empty()) {
    if (inbox_.complete()) throw Error(client::kNetworkFailure, channel_->close_cause());
    if (now() >= deadline) throw Error(client::kTimeout, "the router did not answer HELLO in time");
    inbox_.fill(deadline);
  }
  frame = inbox_.pop().frame;
  auto response = decoder_.decode(channel_->serializer(), frame->bytes());
  if (!response) throw Error(client::kProtocolViolation, response.error().message);
  if (const auto end = client::session_end_of(*response)) throw Error(end->reason, end->message);
  return std::move(*response);
}

void Client::Impl::leave() {
  if (!leaving_.exchange(true)) {
    joined_ = false;
    channel_->send_last(sender_.encode(wamp::Goodbye{.reason = kCloseRealm}));
    channel_->wake();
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
  while (!end_ && !leaving_) {
    if (inbox_.empty() && inbox_.complete()) break;
    if (inbox_.empty() && !tasks_.has_ready()) {
      inbox_.fill(std::min(sender_.next_deadline(), tasks_.next_time()));
    }
    for (std::size_t left = inbox_.size(); left > 0 && !end_ && !leaving_; --left) {
      handle_next(decoder_);
      if (tasks_.has_ready() || tasks_.has_due()) break;
    }
    expire_calls();
    if (!end_ && !leaving_) tasks_.make_due_ready();
    run_tasks();
  }
  finish();
  {
    // Destroy the handlers now. What they captured may include the Client itself.
    const auto subscriptions = std::exchange(subscriptions_, {});
    const auto procedures = std::exchange(procedures_, {});
    const auto on_handler_error = std::exchange(options_.on_handler_error, nullptr);
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  has_finished_.notify_all();
}

// Takes one task at a time, because a task that calls leave() re-enters here to run the rest.
void Client::Impl::run_tasks() {
  while (tasks_.has_ready()) {
    run_handler(tasks_.take_ready());
  }
}

void Client::Impl::handle_next(wamp::Decoder& decoder) {
  const auto [frame, position] = inbox_.pop();
  if (!frame) return;
  auto message = decoder.decode(channel_->serializer(), frame->bytes());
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
    handle_reply(*request, client::outcome_of(*message), position);
  } else if (auto end = client::session_end_of(*message)) {
    end_ = std::move(end);
    if (std::holds_alternative<wamp::Goodbye>(*message)) {
      channel_->send_last(sender_.encode(wamp::Goodbye{.reason = kGoodbyeAndOut}));
    }
  } else {
    abort(unexpected(*message));
  }
}

void Client::Impl::handle_reply(RequestId id, client::Outcome outcome, std::uint64_t position) {
  if (outcome && wamp::is_set(outcome->result.details, "progress")) {
    return handle_progress(id, outcome->result);
  }
  const auto request = sender_.take(id);
  if (!request) return;  // it timed out, or no reply was wanted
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

const client::Response& Client::Impl::await(client::Request& request) {
  if (on_own_thread()) {
    pump_until_settled(request);
  } else if (!request.wait()) {
    settle(request, client::timed_out());
  }
  return request.response();
}

void Client::Impl::pump_until_settled(client::Request& request) {
  while (!request.settled()) {
    if (auto reply = inbox_.take_reply(request.id)) {
      handle_reply(request.id, std::move(reply->outcome), reply->position);
    } else if (end_ || leaving_ || inbox_.complete()) {
      settle(request, client::session_ended());
    } else if (now() >= request.deadline.load()) {
      settle(request, client::timed_out());
    } else {
      refuse_call_to_self(request.procedure);
      inbox_.fill(request.deadline.load());
    }
  }
}

void Client::Impl::abort(const std::string& cause) {
  end_ = SessionEnd{.reason = client::kProtocolViolation, .message = cause};
  channel_->send_last(sender_.encode(wamp::Abort{.reason = client::kProtocolViolation}));
}

// The router's GOODBYE confirms that it has handled everything sent before ours.
void Client::Impl::await_goodbye() {
  const Instant deadline = client::deadline_after(options_.timeout);
  wamp::Decoder decoder(client::kMaxNesting);  // keeps a leaving handler's event valid
  while (!end_) {
    if (!inbox_.empty()) {
      handle_next(decoder);
    } else if (inbox_.complete()) {
      end_ = SessionEnd{.reason = client::kNetworkFailure, .message = channel_->close_cause()};
    } else if (now() >= deadline) {
      end_ = SessionEnd{.reason = client::kTimeout,
                        .message = "the router did not answer GOODBYE in time"};
    } else {
      inbox_.fill(deadline);
    }
  }
}

// Re-entrant, because any handler that this runs may call leave(). Each step still happens once.
void Client::Impl::finish() {
  joined_ = false;
  await_goodbye();
  SessionEnd end = end_.value_or(SessionEnd{});
  end.dropped += events_discarded_;
  channel_->close();
  for (const auto& request : sender_.take_all()) {
    settle(*request, client::session_ended(end.reason));
  }
  interrupt_all();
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
    spdlog::error("a handler of session {} threw: {}", number(id_), quote(error.what()));
  } catch (...) {
    spdlog::error("a handler of session {} threw", number(id_));
  }
}

}  // namespace spillway
