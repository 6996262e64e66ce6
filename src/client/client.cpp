#include <algorithm>
#include <limits>
#include <spillway/client.hpp>
#include <utility>

#include "client/errors.hpp"
#include "client/session.hpp"
#include "wamp/match/uri.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

Value options_from(const Value& extra) {
  if (!extra.is_null() && !extra.is_object()) {
    throw Error(client::kInvalidArgument, "extra options must be a dictionary");
  }
  return extra;
}

Gap gap_from(const Value& notice) {
  return {.topic = wamp::text_at(notice, "topic"),
          .dropped = wamp::as_uint(wamp::member(notice, "dropped")),
          .reason = wamp::text_at(notice, "reason"),
          .details = notice};
}

}  // namespace

Client::Client(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Client::Client(Client&&) noexcept = default;

Client& Client::operator=(Client&& other) noexcept {
  if (this != &other) {
    // Leave first: handlers may use this object until they have returned.
    leave();
    const Client former(std::exchange(impl_, std::move(other.impl_)));
  }
  return *this;
}

Client::~Client() {
  if (impl_) impl_->release();
}

Client::Impl& Client::impl() const {
  if (!impl_) throw client::session_ended("the client was moved from");
  return *impl_;
}

std::uint64_t Client::session_id() const { return impl_ ? number(impl_->id()) : 0; }
bool Client::is_joined() const { return impl_ && impl_->is_joined(); }
bool Client::resumed() const { return impl_ && impl_->connection()->resumed; }

void Client::leave() noexcept {
  // Hold a reference, because a handler that runs meanwhile may destroy this object.
  if (const auto session = impl_) session->leave();
}

Subscription Client::subscribe(std::string_view topic, std::function<void(const Event&)> handler,
                               const SubscribeOptions& options) {
  Value wire = options_from(options.extra);
  if (options.match == Match::prefix) wire["match"] = "prefix";
  if (options.match == Match::wildcard) wire["match"] = "wildcard";
  return impl().shared_from_this()->subscribe(std::string(topic), std::move(wire),
                                              std::move(handler), options.on_revoked);
}

Subscription Client::on_gap(std::function<void(const Gap&)> handler) {
  return subscribe("spillway.session.on_gap", [handler = std::move(handler)](const Event& event) {
    handler(gap_from(event.args().at(0)));
  });
}

void Client::unsubscribe(Subscription subscription) {
  impl().shared_from_this()->unsubscribe(subscription);
}

std::uint64_t Client::publish(std::string_view topic, const Value& args, const Value& kwargs,
                              const PublishOptions& options) {
  // Check the topic here: a router silently ignores an invalid, unacknowledged publication.
  constexpr wamp::UriRules kAnyRouter{.max_length = std::numeric_limits<std::size_t>::max()};
  if (const auto fault = wamp::check_uri(topic, kAnyRouter)) {
    throw Error(client::kInvalidUri, fault->message);
  }
  const auto connection = impl().connection();
  client::Sender& sender = connection->sender;
  const auto payload = sender.pack(args, kwargs);
  wamp::Publish message{
      .options = options_from(options.extra), .topic = topic, .payload = payload.view()};
  if (!options.exclude_me) message.options["exclude_me"] = false;
  if (!options.acknowledge) {
    sender.send(std::move(message), nullptr);
    return 0;
  }
  message.options["acknowledge"] = true;
  const auto session = impl_;
  const auto request = session->new_request();
  sender.send(std::move(message), request);
  return session->await(*request).id;
}

Registration Client::register_procedure(std::string_view procedure,
                                        std::function<void(const Invocation&)> handler,
                                        const RegisterOptions& options) {
  return impl().shared_from_this()->register_procedure(procedure, options_from(options.extra),
                                                       std::move(handler), options.on_revoked);
}

void Client::unregister(Registration registration) {
  impl().shared_from_this()->unregister(registration);
}

Result Client::call(std::string_view procedure, const Value& args, const Value& kwargs,
                    const CallOptions& options) {
  impl().refuse_call_to_self(procedure);
  return call_async(procedure, args, kwargs, options).get();
}

PendingCall Client::call_async(std::string_view procedure, const Value& args, const Value& kwargs,
                               const CallOptions& options) {
  const auto session = impl().shared_from_this();
  const auto connection = session->connection();
  const auto payload = connection->sender.pack(args, kwargs);
  auto request = session->new_request();
  request->procedure = procedure;
  Value wire = options_from(options.extra);
  if (options.timeout) request->deadline = client::deadline_after(*options.timeout);
  if (options.timeout && request->deadline.load() != Instant::max()) {
    request->timeout = options.timeout;
    // To a router, zero means no timeout.
    if (connection->dealer_times_out)
      wire["timeout"] = std::max<std::int64_t>(options.timeout->count(), 1);
  }
  if (options.on_progress) {
    request->on_progress =
        std::make_shared<const std::function<void(const Result&)>>(options.on_progress);
    wire["receive_progress"] = true;
  }
  connection->sender.send(
      wamp::Call{.options = std::move(wire), .procedure = procedure, .payload = payload.view()},
      request);
  return PendingCall(std::move(request));
}

}  // namespace spillway
