// A session's publisher, subscriber and callee roles.
#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "client/deliveries.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

// The memory of larger arguments is freed instead of being reused for the next event.
constexpr std::size_t kMaxReusedArgumentsSize = 2048;

wamp::Match match_in(const Value& options) {
  const auto match = wamp::match_of(options);
  return match ? *match : wamp::Match::exact;
}

Error no_such_registration() {
  return Error("wamp.error.no_such_registration", "this client has no such registration");
}

// Sends the current exception to the caller as an ERROR. Returns true if it was an Error that the
// procedure threw on purpose, which need not be reported.
bool fail_with_exception(Invocation::Impl& invocation) {
  constexpr const char* kRuntimeError = "wamp.error.runtime_error";
  try {
    throw;
  } catch (const Error& error) {
    return invocation.fail(error);
  } catch (const std::exception& error) {
    invocation.fail(Error(kRuntimeError, "the procedure threw " + quote(error.what())));
  } catch (...) {
    invocation.fail(Error(kRuntimeError, "the procedure threw"));
  }
  return false;
}

}  // namespace

void Client::Impl::start_on_own_thread(const std::shared_ptr<client::Request>& request,
                                       client::Task start) {
  if (on_own_thread()) return start();
  const bool posted = post([this, request, start = std::move(start)] {
    try {
      start();
    } catch (const Error& error) {
      settle(*request, error);
    }
  });
  if (!posted) throw client::session_ended();
}

Subscription Client::Impl::subscribe(std::string topic, Value options,
                                     std::function<void(const Event&)> handler,
                                     OnRevoked on_revoked) {
  const Subscription handle{++last_handle_};
  auto subscriber = std::make_shared<client::HandlerEntry>();
  subscriber->handle = handle;
  subscriber->handler = std::move(handler);
  subscriber->on_revoked = std::move(on_revoked);
  subscriber->topic = topic;
  subscriber->options = options;

  const auto request = new_request();
  request->on_reply = [this, topic, subscriber = std::move(subscriber)](
                          const client::Outcome& outcome, std::uint64_t position) {
    subscriber->since = position;
    if (outcome) subscriptions_.add(SubscriptionId{outcome->id}, subscriber);
    for (const SubscriptionId unwanted : subscriptions_.end_subscribing(topic))
      send_unsubscribe(unwanted);
  };
  start_on_own_thread(
      request, [this, request, topic = std::move(topic), options = std::move(options)] {
        connection_->sender.send(wamp::Subscribe{.options = options, .topic = topic}, request);
        subscriptions_.begin_subscribing(topic);
      });
  await(*request);
  return handle;
}

void Client::Impl::send_unsubscribe(SubscriptionId subscription) {
  try {
    connection_->sender.send(wamp::Unsubscribe{.subscription = subscription}, nullptr);
  } catch (const Error& error) {
    // The session is ending, which removes the subscription anyway.
    spdlog::debug("session {} could not unsubscribe: {}", number(id()), error.what());
  }
}

void Client::Impl::unsubscribe(Subscription handle, Instant deadline) {
  const auto request = new_request();
  request->deadline = deadline;
  start_on_own_thread(request, [this, request, handle] {
    if (!subscriptions_.contains(handle)) {
      throw Error("wamp.error.no_such_subscription", "this client has no such subscription");
    }
    const SubscriptionId unwanted = subscriptions_.remove(handle);
    if (unwanted == SubscriptionId{}) return settle(*request, client::Response{});
    connection_->sender.send(wamp::Unsubscribe{.subscription = unwanted}, request);
  });
  await(*request);
}

void Client::Impl::publish(const std::shared_ptr<client::Request>& request, std::string_view topic,
                           const Value& args, const Value& kwargs,
                           const PublishOptions& options) const {
  // Check the topic here: a router silently ignores an invalid, unacknowledged publication.
  client::check_topic(topic);
  const auto current = connection();
  const auto payload = current->sender.pack(args, kwargs);
  wamp::Publish message{
      .options = client::options_from(options.extra), .topic = topic, .payload = payload.view()};
  message.flags = {.acknowledge = request != nullptr, .includes_me = !options.exclude_me};
  if (!message.options.is_null()) {
    const Value& flags = std::exchange(message.flags, {}).to_options();
    if (!flags.is_null()) message.options.update(flags);
  }
  current->sender.send(std::move(message), request);
}

void Client::Impl::deliver(const wamp::Event& message, std::uint64_t position) {
  // An event whose handler is gone counts too, since the router has sent it.
  if (reconnector_ && !subscriptions_.is_private(message.subscription)) {
    reconnector_->on_event(message.publication);
  }
  const auto list = subscriptions_.find(message.subscription);
  if (!list) return;
  if (leaving_) {
    ++events_discarded_;
    return;
  }
  Event::Impl content{
      .message = message, .subscribed_topic = list->topic, .decoded = event_arguments_};
  const Event event(content);
  const bool may_be_repeat = reconnector_ && reconnector_->resumed_after(message.publication);
  for (const auto& subscriber : list->handlers) {
    if (subscriber->removed || position < subscriber->since || end_) continue;
    if (may_be_repeat && subscriber->last_publication == message.publication) continue;
    subscriber->last_publication = message.publication;
    run_handler([&] { subscriber->handler(event); });
  }
  if (message.payload.size() > kMaxReusedArgumentsSize) event_arguments_ = {};
}

Registration Client::Impl::register_procedure(std::string_view uri, Value options,
                                              std::function<void(const Invocation&)> handler,
                                              OnRevoked on_revoked) {
  // A later session may be given the same id for another procedure, so there the id cannot serve.
  const Registration handle{reconnector_ ? ++last_handle_ : 0};
  auto procedure = std::make_shared<Procedure>(Procedure{.uri = std::string(uri),
                                                         .match = match_in(options),
                                                         .handler = std::move(handler),
                                                         .on_revoked = std::move(on_revoked),
                                                         .options = options,
                                                         .handle = handle});
  const auto request = new_request();
  request->on_reply = [this, procedure = std::move(procedure)](const client::Outcome& outcome,
                                                               std::uint64_t position) {
    procedure->since = position;
    if (outcome) procedures_.insert_or_assign(RegistrationId{outcome->id}, procedure);
  };
  connection()->sender.send(wamp::Register{.options = std::move(options), .procedure = uri},
                            request);
  const std::uint64_t id = await(*request).id;
  return reconnector_ ? handle : Registration{id};
}

void Client::Impl::unregister(Registration registration) {
  const auto request = new_request();
  if (reconnector_) {
    start_on_own_thread(
        request, [this, request, registration] { unregister_by_handle(registration, request); });
  } else {
    send_unregister(RegistrationId{number(registration)}, request);
  }
  await(*request);
}

void Client::Impl::unregister_by_handle(Registration handle,
                                        const std::shared_ptr<client::Request>& request) {
  if (detached_procedures_.extract(handle)) return settle(*request, client::Response{});
  const auto found = std::ranges::find(procedures_, handle,
                                       [](const auto& entry) { return entry.second->handle; });
  if (found == procedures_.end()) throw no_such_registration();
  found->second->is_unwanted = true;
  send_unregister(found->first, request);
}

void Client::Impl::send_unregister(RegistrationId id,
                                   const std::shared_ptr<client::Request>& request) {
  if (id == RegistrationId{} || number(id) > kMaxId) throw no_such_registration();
  request->on_reply = [this, id](const client::Outcome& outcome, std::uint64_t /*position*/) {
    // extract() destroys the handler only after the table is consistent again.
    if (outcome) procedures_.extract(id);
  };
  connection()->sender.send(wamp::Unregister{.registration = id}, request);
}

void Client::Impl::invoke(wamp::Invocation& message) {
  if (leaving_) return;  // the router fails the call
  const auto invocation =
      std::make_shared<Invocation::Impl>(weak_from_this(), connection_, message.request);
  const auto found = procedures_.find(message.registration);
  run_handler([&] {
    try {
      if (found == procedures_.end()) {
        throw Error("wamp.error.no_such_procedure", "the callee has unregistered the procedure");
      }
      auto arguments = wamp::to_arguments(message.payload);
      if (!arguments) throw client::unrepresentable();
      invocation->arguments = std::move(*arguments);
      if (!message.details.is_null()) invocation->details = std::move(message.details);
      watch_for_interrupt(invocation);
      // A copy, because the handler may unregister itself.
      const std::shared_ptr<const Procedure> procedure = found->second;
      procedure->handler(Invocation(invocation));
    } catch (...) {
      if (!fail_with_exception(*invocation)) throw;
    }
  });
}

// Keeps handlers that subscribed again while the revocation was queued.
void Client::Impl::revoke_subscription(const Value& details, std::uint64_t position) {
  const auto list = subscriptions_.find(SubscriptionId{wamp::uint_at(details, "subscription")});
  if (!list) return;
  std::vector<std::shared_ptr<client::HandlerEntry>> revoked;
  for (const auto& subscriber : list->handlers) {
    if (subscriber->since > position) continue;
    subscriptions_.remove(subscriber->handle);
    revoked.push_back(subscriber);
  }
  for (const auto& subscriber : revoked)
    notify_revoked(subscriber->on_revoked, list->topic, wamp::text_at(details, "reason"));
}

void Client::Impl::revoke_registration(const Value& details, std::uint64_t position) {
  const auto found = procedures_.find(RegistrationId{wamp::uint_at(details, "registration")});
  if (found == procedures_.end() || found->second->since > position) return;
  const auto procedure = std::move(procedures_.extract(found).mapped());
  notify_revoked(procedure->on_revoked, procedure->uri, wamp::text_at(details, "reason"));
}

void Client::Impl::notify_revoked(const OnRevoked& handler, std::string_view uri,
                                  const std::string& reason) {
  if (leaving_) return;
  run_handler([&] {
    if (handler) return handler(reason);
    spdlog::warn("the router took {} from session {}: {}", quote(uri), number(id()), quote(reason));
  });
}

void Client::Impl::refuse_call_to_self(std::string_view procedure) const {
  if (procedure.empty() || !on_own_thread()) return;
  const bool is_own = std::ranges::any_of(procedures_, [procedure](const auto& entry) {
    return wamp::matches(entry.second->match, entry.second->uri, procedure);
  });
  if (is_own) {
    throw Error(client::kWouldDeadlock, "a handler cannot wait for " + quote(procedure) +
                                            ", which this client serves: use call_async and then");
  }
}

}  // namespace spillway
