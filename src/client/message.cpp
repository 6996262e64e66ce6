#include <spillway/message.hpp>
#include <utility>

#include "base/log.hpp"
#include "client/deliveries.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {

const wamp::Arguments& Event::Impl::arguments() {
  const auto read = [this](Value& part, std::string_view bytes) {
    if (bytes.empty()) return part.clear();
    if (!wamp::decode_into(part, message.payload.serializer, bytes))
      throw client::unrepresentable();
  };
  if (!is_decoded) {
    read(decoded.args, message.payload.args);
    read(decoded.kwargs, message.payload.kwargs);
    is_decoded = true;
  }
  return decoded;
}

std::string_view Event::topic() const {
  const Value* topic = wamp::find(impl_.message.details, "topic");
  if (topic == nullptr || !topic->is_string()) return impl_.subscribed_topic;
  return topic->get_ref<const std::string&>();
}

const Value& Event::args() const { return impl_.arguments().args; }
const Value& Event::kwargs() const { return impl_.arguments().kwargs; }
std::uint64_t Event::publication() const { return number(impl_.message.publication); }

const Value& Event::details() const {
  static const Value kNone = Value::object();
  return impl_.message.details.is_null() ? kNone : impl_.message.details;
}

Invocation::Impl::~Impl() {
  if (const auto session = session_.lock()) session->forget_invocation(request_);
  if (answered_) return;
  try {
    fail(Error(client::kCanceled, "the callee dropped the call without an answer"));
  } catch (const std::exception& error) {
    spdlog::error("a call could not be answered: {}", quote(error.what()));
  }
}

void Invocation::Impl::reply(const Value& args, const Value& kwargs) {
  const auto connection = connection_.lock();
  if (!connection) return;
  const auto payload = connection->sender.pack(args, kwargs);
  FrameRef frame =
      connection->sender.encode(wamp::Yield{.request = request_, .payload = payload.view()});
  if (claim_answer()) connection->channel->send(std::move(frame));
}

bool Invocation::Impl::fail(const Error& error) {
  const auto connection = connection_.lock();
  if (!connection) return false;
  const auto payload = connection->sender.pack(error.args(), error.kwargs());
  FrameRef frame =
      connection->sender.encode(wamp::Error{.request_type = wamp::MessageType::invocation,
                                            .request = request_,
                                            .error = error.uri(),
                                            .payload = payload.view()});
  if (!claim_answer()) return false;
  connection->channel->send(std::move(frame));
  return true;
}

bool Invocation::Impl::claim_answer() {
  std::function<void()> unneeded;  // may own the invocation, so it is destroyed after unlocking
  const std::lock_guard lock(mutex_);
  unneeded.swap(on_interrupt_);
  return !answered_.exchange(true);
}

bool Invocation::Impl::progress(const Value& args, const Value& kwargs) {
  const auto connection = connection_.lock();
  if (!connection || !wamp::is_set(details, "receive_progress") || answered_ || interrupted())
    return false;
  const auto payload = connection->sender.pack(args, kwargs);
  return connection->channel->send(connection->sender.encode(wamp::Yield{
      .request = request_, .options = {{"progress", true}}, .payload = payload.view()}));
}

bool Invocation::Impl::interrupted() const {
  if (interrupted_) return true;
  const auto session = session_.lock();
  return !session || !session->is_joined() || session->has_interrupt_waiting(request_);
}

void Invocation::Impl::on_interrupt(std::function<void()> handler) {
  {
    const std::lock_guard lock(mutex_);
    if (answered_) return;
    if (!interrupted_) return on_interrupt_.swap(handler);
  }
  const auto session = session_.lock();
  if (handler && (!session || !session->post(handler))) handler();
}

void Invocation::Impl::interrupt() {
  std::unique_lock lock(mutex_);
  interrupted_ = true;
  const std::function<void()> handler = std::exchange(on_interrupt_, nullptr);
  lock.unlock();
  if (handler) handler();
}

const Value& Invocation::args() const { return impl_->arguments.args; }
const Value& Invocation::kwargs() const { return impl_->arguments.kwargs; }
const Value& Invocation::details() const { return impl_->details; }

// reply() and fail() hold a reference, because answering destroys a handler that may own this.
void Invocation::reply(const Value& args, const Value& kwargs) const {
  std::shared_ptr(impl_)->reply(args, kwargs);
}
void Invocation::fail(const Error& error) const { std::shared_ptr(impl_)->fail(error); }

bool Invocation::interrupted() const { return impl_->interrupted(); }

bool Invocation::progress(const Value& args, const Value& kwargs) const {
  return impl_->progress(args, kwargs);
}

void Invocation::on_interrupt(std::function<void()> handler) const {
  impl_->on_interrupt(std::move(handler));
}

void PendingCall::cancel(CancelMode mode) const {
  if (const auto session = impl_->session.lock()) session->cancel(*impl_, mode);
}

Result PendingCall::get() const {
  // A session settles every request before it is destroyed.
  if (const auto session = impl_->session.lock()) session->await(*impl_);
  return impl_->response().result;
}

void PendingCall::then(std::function<void(const PendingCall&)> handler) const {
  const client::Task task = [handler = std::move(handler), call = *this] { handler(call); };
  if (impl_->continue_with(task)) return;
  const auto session = impl_->session.lock();
  if (!session || !session->post(task)) task();
}

}  // namespace spillway
