// A session's subscriber and callee roles.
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

  const auto request = new_request();
  request->on_reply = [this, topic, subscriber = std::move(subscriber)](
                          const client::Outcome& outcome, std::uint64_t position) {
    subscriber->since = position;
    if (outcome) subscriptions_.add(SubscriptionId{outcome->id}, topic, subscriber);
    for (const SubscriptionId unwanted : subscriptions_.end_subscribing(topic))
      send_unsubscribe(unwanted);
  };
  start_on_own_thread(request,
                      [this, request, topic = std::move(topic), options = std::move(options)] {
                        sender_.send(wamp::Subscribe{.options = options, .topic = topic}, request);
                        subscriptions_.begin_subscribing(topic);
                      });
  await(*request);
  return handle;
}

void Client::Impl::send_unsubscribe(SubscriptionId subscription) {
  try {
    sender_.send(wamp::Unsubscribe{.subscription = subscription}, nullptr);
  } catch (const Error& error) {
    // The session is ending, which removes the subscription anyway.
    spdlog::debug("session {} could not unsubscribe: {}", number(id_), error.what());
  }
}

void Client::Impl::unsubscribe(Subscription handle) {
  const auto request = new_request();
  start_on_own_thread(request, [this, request, handle] {
    if (!subscriptions_.contains(handle)) {
      throw Error("wamp.error.no_such_subscription", "this client has no such subscription");
    }
    const SubscriptionId unwanted = subscriptions_.remove(handle);
    if (unwanted == SubscriptionId{}) return settle(*request, client::Response{});
    sender_.send(wamp::Unsubscribe{.subscription = unwanted}, request);
  });
  await(*request);
}

void Client::Impl::deliver(const wamp::Event& message, std::uint64_t position) {
  const auto list = subscriptions_.find(message.subscription);
  if (!list) return;
  if (leaving_) {
    ++events_discarded_;
    return;
  }
  Event::Impl content{
      .message = message, .subscribed_topic = list->topic, .decoded = event_arguments_};
  const Event event(content);
  for (const auto& subscriber : list->handlers) {
    if (subscriber->removed || position < subscriber->since || end_) continue;
    run_handler([&] { subscriber->handler(event); });
  }
  if (message.payload.size() > kMaxReusedArgumentsSize) event_arguments_ = {};
}

Registration Client::Impl::register_procedure(std::string_view uri, Value options,
                                              std::function<void(const Invocation&)> handler,
                                              OnRevoked on_revoked) {
  auto procedure = std::make_shared<Procedure>(
      Procedure{std::string(uri), match_in(options), std::move(handler), std::move(on_revoked)});
  const auto request = new_request();
  request->on_reply = [this, procedure = std::move(procedure)](const client::Outcome& outcome,
                                                               std::uint64_t position) {
    procedure->since = position;
    if (outcome) procedures_.insert_or_assign(RegistrationId{outcome->id}, procedure);
  };
  sender_.send(wamp::Register{.options = std::move(options), .procedure = uri}, request);
  return Registration{await(*request).id};
}

void Client::Impl::unregister(Registration registration) {
  const RegistrationId id{number(registration)};
  if (id == RegistrationId{} || number(id) > kMaxId) {
    throw Error("wamp.error.no_such_registration", "this client has no such registration");
  }
  const auto request = new_request();
  request->on_reply = [this, id](const client::Outcome& outcome, std::uint64_t /*position*/) {
    // extract() destroys the handler only after the table is consistent again.
    if (outcome) procedures_.extract(id);
  };
  sender_.send(wamp::Unregister{.registration = id}, request);
  await(*request);
}

void Client::Impl::invoke(wamp::Invocation& message) {
  if (leaving_) return;  // the router fails the call
  const auto invocation = std::make_shared<Invocation::Impl>(weak_from_this(), message.request);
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
    notify_revoked(subscriber->on_revoked, list->topic, details);
}

void Client::Impl::revoke_registration(const Value& details, std::uint64_t position) {
  const auto found = procedures_.find(RegistrationId{wamp::uint_at(details, "registration")});
  if (found == procedures_.end() || found->second->since > position) return;
  const auto procedure = std::move(procedures_.extract(found).mapped());
  notify_revoked(procedure->on_revoked, procedure->uri, details);
}

void Client::Impl::notify_revoked(const OnRevoked& handler, std::string_view uri,
                                  const Value& details) {
  if (leaving_) return;
  const std::string reason = wamp::text_at(details, "reason");
  run_handler([&] {
    if (handler) return handler(reason);
    spdlog::warn("the router took {} from session {}: {}", quote(uri), number(id_), quote(reason));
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
