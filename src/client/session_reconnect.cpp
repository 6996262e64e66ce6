// From a lost connection to the next: pausing, joining again, and asking again for what the client
// had.
#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"

namespace spillway {

// Runs only once every message that was read has been handled. The router takes a PONG as proof
// that the client has all that came before the PING, and will not send that again.
bool Client::Impl::reconnect() {
  if (!reconnector_ || leaving_) return false;
  SessionEnd end = end_.value_or(hung_up_.value_or(connection_lost()));
  if (!client::is_passing_end(end.reason)) return false;
  end_ = end;
  hung_up_.reset();
  suspend(end.reason);
  while (pause_after(end)) {
    std::optional<SessionEnd> failure = join_again();
    if (!failure) {
      restore();
      return true;
    }
    if (leaving_) break;
    end_ = end = std::move(*failure);
    if (!client::is_passing_end(end.reason)) break;
  }
  return false;
}

void Client::Impl::suspend(const std::string& reason) {
  joined_ = false;
  reconnector_->on_connection_ended();
  subscriptions_.detach_all();
  for (auto& [id, procedure] : std::exchange(procedures_, {})) {
    if (!procedure->is_unwanted) detached_procedures_.emplace(procedure->handle, procedure);
  }
  close_connection(reason);
  for (const auto& observer : live_observers()) observer->on_disconnect();
  run_tasks();
}

bool Client::Impl::pause_after(const SessionEnd& end) {
  if (leaving_) return false;
  const std::chrono::milliseconds pause = reconnector_->next_pause();
  run_handler([&] {
    if (on_disconnect_) return on_disconnect_(end, pause);
    spdlog::warn("session {} will connect again in {} ms, after {}: {}", number(id()),
                 pause.count(), quote(end.reason), quote(end.message));
  });
  const Instant deadline = client::deadline_after(pause);
  while (!leaving_ && std::chrono::steady_clock::now() < deadline) {
    if (!tasks_.has_ready()) reconnector_->sleep_until(std::min(deadline, tasks_.next_time()));
    tasks_.make_due_ready();
    run_tasks();
  }
  return !leaving_;
}

std::optional<SessionEnd> Client::Impl::join_again() {
  std::shared_ptr<client::Connection> next;  // outlives the locks, as its destructor may wait
  try {
    if (renew_secret_) options_.secret = renew_secret_();
  } catch (...) {
    report_handler_error();
    return SessionEnd{.reason = client::kUnavailable, .message = "renew_secret has thrown"};
  }
  try {
    next = std::make_shared<client::Connection>(reconnector_->dial());
  } catch (const Error& error) {
    return SessionEnd{.reason = client::kNetworkFailure, .message = error.message()};
  } catch (const std::exception& error) {
    return SessionEnd{.reason = client::kNetworkFailure, .message = error.what()};
  }
  {
    const std::lock_guard lock(connection_mutex_);
    if (leaving_) return end_;
    joining_ = next;
  }
  try {
    next->join(options_, reconnector_->hello());
  } catch (const Error& error) {
    return SessionEnd{.reason = error.uri(), .message = error.message()};
  }
  const std::lock_guard lock(connection_mutex_);
  if (leaving_) return end_;
  joining_.reset();
  connection_.swap(next);
  reconnector_->on_welcome(connection_->resumed);
  end_.reset();
  joined_ = true;
  return std::nullopt;
}

// Waiting for the replies leaves events queued, so on_reconnect comes before the first of them. If
// this connection ends too, whatever is still detached waits for the next.
void Client::Impl::restore() {
  std::vector<Renewal> renewals;
  try {
    renew_registrations(renewals);
    renew_subscriptions(renewals);
    for (const auto& observer : live_observers()) observer->renew(renewals);
  } catch (const Error& error) {
    // Unless the connection has ended, this router accepts less than the former one did.
    if (error.uri() != client::kSessionEnded) hang_up(error.what());
  }
  for (const Renewal& renewal : renewals) pump_until_settled(*renewal.request);
  for (const Renewal& renewal : renewals) {
    try {
      renewal.request->response();
    } catch (const Error& error) {
      if (client::is_passing_refusal(error.uri())) {
        hang_up(quote(renewal.uri) + " is refused for now: " + error.what());
      } else if (error.uri() != client::kSessionEnded && !leaving_) {
        run_handler([&] { renewal.on_refused(error); });
      }
    }
  }
  const bool is_whole = subscriptions_.detached().empty() && detached_procedures_.empty();
  if (!is_whole || hung_up_ || leaving_ || connection_->inbox.complete()) return;
  const bool resumed = reconnector_->take_resumed();
  run_handler([&] {
    if (on_reconnect_) return on_reconnect_(resumed);
    if (resumed) return;
    spdlog::warn("session {} did not resume, so it may have missed events", number(id()));
  });
}

// Sends no GOODBYE, so that the router keeps the client's events for the next connection.
void Client::Impl::hang_up(std::string cause) {
  if (!hung_up_) hung_up_ = SessionEnd{.reason = client::kUnavailable, .message = std::move(cause)};
  connection_->channel->close();
}

void Client::Impl::renew_subscriptions(std::vector<Renewal>& renewals) {
  for (const auto& entry : subscriptions_.detached()) {
    const std::shared_ptr<client::HandlerEntry>& subscriber = entry.second;
    const auto request = new_request();
    request->on_reply = [this, subscriber](const client::Outcome& outcome, std::uint64_t) {
      // A replay may begin before the last handler of a subscription has its own SUBSCRIBED.
      subscriber->since = 0;
      if (outcome) subscriptions_.add(SubscriptionId{outcome->id}, subscriber);
    };
    connection_->sender.send(
        wamp::Subscribe{.options = subscriber->options, .topic = subscriber->topic}, request);
    renewals.push_back({request, subscriber->topic, [this, subscriber](const Error& error) {
                          if (!subscriptions_.contains(subscriber->handle)) return;
                          subscriptions_.remove(subscriber->handle);
                          notify_revoked(subscriber->on_revoked, subscriber->topic, error.uri());
                        }});
  }
}

void Client::Impl::renew_registrations(std::vector<Renewal>& renewals) {
  for (const auto& entry : detached_procedures_) {
    const std::shared_ptr<Procedure>& procedure = entry.second;
    const auto request = new_request();
    request->on_reply = [this, procedure](const client::Outcome& outcome, std::uint64_t position) {
      if (!outcome) return;
      procedure->since = position;
      procedures_.insert_or_assign(RegistrationId{outcome->id}, procedure);
      detached_procedures_.erase(procedure->handle);
    };
    connection_->sender.send(
        wamp::Register{.options = procedure->options, .procedure = procedure->uri}, request);
    renewals.push_back({request, procedure->uri, [this, procedure](const Error& error) {
                          if (detached_procedures_.erase(procedure->handle) == 0) return;
                          notify_revoked(procedure->on_revoked, procedure->uri, error.uri());
                        }});
  }
}

void Client::Impl::add_observer(std::weak_ptr<Observer> observer) {
  std::erase_if(observers_, [](const auto& known) { return known.expired(); });
  observers_.push_back(std::move(observer));
}

std::vector<std::shared_ptr<Client::Impl::Observer>> Client::Impl::live_observers() const {
  std::vector<std::shared_ptr<Observer>> live;
  for (const auto& known : observers_) {
    if (auto observer = known.lock()) live.push_back(std::move(observer));
  }
  return live;
}

}  // namespace spillway
