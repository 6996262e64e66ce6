#include <limits>
#include <spillway/client.hpp>
#include <utility>

#include "client/errors.hpp"
#include "client/session.hpp"
#include "wamp/match/uri.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

Gap gap_from(const Value& notice) {
  return {.topic = wamp::text_at(notice, "topic"),
          .dropped = wamp::as_uint(wamp::member(notice, "dropped")),
          .reason = wamp::text_at(notice, "reason"),
          .details = notice};
}

std::uint64_t publication_of(const PendingCall& pending) {
  pending.get();
  return client::Request::of(pending).response().id;
}

}  // namespace

Value client::options_from(const Value& extra) {
  if (!extra.is_null() && !extra.is_object()) {
    throw Error(kInvalidArgument, "extra options must be a dictionary");
  }
  return extra;
}

void client::check_topic(std::string_view topic) {
  constexpr wamp::UriRules kAnyRouter{.max_length = std::numeric_limits<std::size_t>::max()};
  if (const auto fault = wamp::check_uri(topic, kAnyRouter)) {
    throw Error(kInvalidUri, fault->message);
  }
}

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
  Value wire = client::options_from(options.extra);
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
  if (!options.acknowledge) {
    impl().publish(nullptr, topic, args, kwargs, options);
    return 0;
  }
  const auto session = impl().shared_from_this();
  const auto request = session->new_request();
  session->publish(request, topic, args, kwargs, options);
  return session->await(*request).id;
}

PendingAck<std::uint64_t> Client::publish_async(std::string_view topic, const Value& args,
                                                const Value& kwargs,
                                                const PublishOptions& options) {
  const auto session = impl().shared_from_this();
  return {session->in_flight().add([&](const auto& request) {
            session->publish(request, topic, args, kwargs, options);
          }),
          publication_of};
}

void Client::flush() { impl().shared_from_this()->in_flight().flush(); }

Registration Client::register_procedure(std::string_view procedure,
                                        std::function<void(const Invocation&)> handler,
                                        const RegisterOptions& options) {
  return impl().shared_from_this()->register_procedure(
      procedure, client::options_from(options.extra), std::move(handler), options.on_revoked);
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
  auto request = session->new_request();
  session->call(request, procedure, args, kwargs, options);
  return PendingCall(std::move(request));
}

}  // namespace spillway
