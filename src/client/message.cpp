#include <spillway/message.hpp>
#include <utility>

#include "client/deliveries.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"
#include "policy/log.hpp"
#include "wamp/options.hpp"

namespace spillway {

const wamp::Arguments& Event::Impl::arguments() {
  if (!decoded) decoded = wamp::to_arguments(message.payload);
  if (!decoded) throw client::unrepresentable();
  return *decoded;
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
  if (answered_) return;
  try {
    fail(Error("wamp.error.canceled", "the callee dropped the call without an answer"));
  } catch (const std::exception& error) {
    spdlog::error("a call could not be answered: {}", quote(error.what()));
  }
}

void Invocation::Impl::reply(const Value& args, const Value& kwargs) {
  const auto session = session_.lock();
  if (!session) return;
  const wamp::OwnedPayload payload = session->sender().pack(args, kwargs);
  FrameRef frame =
      session->sender().encode(wamp::Yield{.request = request_, .payload = payload.view()});
  if (!answered_.exchange(true)) session->channel().send(std::move(frame));
}

bool Invocation::Impl::fail(const Error& error) {
  const auto session = session_.lock();
  if (!session) return false;
  const wamp::OwnedPayload payload = session->sender().pack(error.args(), error.kwargs());
  FrameRef frame =
      session->sender().encode(wamp::Error{.request_type = wamp::MessageType::invocation,
                                           .request = request_,
                                           .error = error.uri(),
                                           .payload = payload.view()});
  if (answered_.exchange(true)) return false;
  session->channel().send(std::move(frame));
  return true;
}

const Value& Invocation::args() const { return impl_->arguments.args; }
const Value& Invocation::kwargs() const { return impl_->arguments.kwargs; }
const Value& Invocation::details() const { return impl_->details; }
void Invocation::reply(const Value& args, const Value& kwargs) const { impl_->reply(args, kwargs); }
void Invocation::fail(const Error& error) const { impl_->fail(error); }

Result PendingCall::get() const {
  // A session settles every request before it goes.
  if (const auto session = impl_->session.lock()) session->await(*impl_);
  return impl_->answer().result;
}

void PendingCall::then(std::function<void(const PendingCall&)> handler) const {
  const client::Task task = [handler = std::move(handler), call = *this] { handler(call); };
  if (impl_->continue_with(task)) return;
  const auto session = impl_->session.lock();
  if (!session || !session->post(task)) task();
}

}  // namespace spillway
