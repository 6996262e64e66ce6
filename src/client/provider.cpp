#include "client/provider.hpp"

#include <array>
#include <utility>

#include "base/log.hpp"
#include "client/errors.hpp"

namespace spillway {
namespace {

constexpr std::array kMatchNames{"prefix", "exact", "wildcard", "regex"};
constexpr int kHeartbeatsPerPeriod = 3;

Value listen_kwargs_of(const ProvideOptions& options) {
  Value kwargs{{"match", kMatchNames.at(static_cast<std::size_t>(options.match))},
               {"group", options.group},
               {"standing", options.standing}};
  if (options.heartbeat.count() != 0) kwargs["heartbeat_ms"] = options.heartbeat.count();
  if (options.capacity) kwargs["capacity"] = *options.capacity;
  return kwargs;
}

}  // namespace

class Offer::Impl {
 public:
  Impl(std::shared_ptr<Provider::Impl> provider, const Value& notice, std::uint64_t disconnects)
      : topic(notice.at("topic").get<std::string>()),
        subscribers(notice.at("subscribers").get<std::uint64_t>()),
        provider_(std::move(provider)),
        id_{notice.at("offer").get<std::uint64_t>(), disconnects} {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { reject({}); }

  void accept(Provider::Impl::OnStart on_start, Provider::Impl::OnStop on_stop) {
    if (answered_.exchange(true)) return;
    provider_->accept(id_, topic, std::move(on_start), std::move(on_stop));
  }
  void reject(Value how) {
    if (!answered_.exchange(true)) provider_->reject(id_, std::move(how));
  }

  const std::string topic;
  const std::uint64_t subscribers;

 private:
  std::shared_ptr<Provider::Impl> provider_;
  Provider::Impl::OfferId id_;
  std::atomic<bool> answered_ = false;
};

// Stops all of the provider's topics when the session ends. It is held by a task that never becomes
// due, and the session destroys that task as it ends.
class Provider::Impl::SessionEndGuard {
 public:
  explicit SessionEndGuard(std::weak_ptr<Impl> provider) : provider_(std::move(provider)) {}
  SessionEndGuard(const SessionEndGuard&) = delete;
  SessionEndGuard& operator=(const SessionEndGuard&) = delete;
  ~SessionEndGuard() {
    if (const auto provider = provider_.lock()) provider->end_all("session_ended");
  }

 private:
  std::weak_ptr<Impl> provider_;
};

void Provider::Impl::start(std::string_view pattern, std::function<void(const Offer&)> handler) {
  const auto self = shared_from_this();
  pattern_ = pattern;
  const Pending request = prepare();
  request->on_reply = [self](const client::Outcome& outcome, std::uint64_t /*position*/) {
    if (!outcome) return;
    self->client_thread_ = std::this_thread::get_id();
    self->live_session()->post_at(Instant::max(),
                                  [guard = std::make_shared<SessionEndGuard>(self)] {});
    self->live_session()->add_observer(self);
    self->on_listening(outcome->result);
  };
  try {
    subscribe("spillway.listen.on_revoke", [self](const Value& notice) {
      self->end(notice.at("topic").get<std::string>(), notice.at("reason").get<std::string>());
    });
    subscribe("spillway.listen.on_offer",
              [self, handler = std::move(handler)](const Value& notice) {
                handler(Offer(std::make_shared<Offer::Impl>(self, notice, self->disconnects_)));
              });
    send(request, "spillway.listen.start", Value::array({pattern}), listen_kwargs_of(options_));
    live_session()->await(*request);
  } catch (const Error&) {
    unsubscribe();
    throw;
  }
}

void Provider::Impl::on_listening(const Result& result) {
  id_ = result.value().get<std::uint64_t>();
  if (options_.heartbeat.count() == 0) return;
  post([self = shared_from_this(), disconnects = disconnects_] {
    self->send_heartbeat(disconnects);
  });
}

void Provider::Impl::on_disconnect() {
  ++disconnects_;
  end_owned("session_ended");
}

// The client itself subscribes to the notices again.
void Provider::Impl::renew(std::vector<Client::Impl::Renewal>& renewals) {
  if (stopped_ || is_draining_) return;
  const auto self = shared_from_this();
  const Pending request = prepare();
  request->on_reply = [self](const client::Outcome& outcome, std::uint64_t /*position*/) {
    if (outcome) self->on_listening(outcome->result);
  };
  send(request, "spillway.listen.start", Value::array({pattern_}), listen_kwargs_of(options_));
  renewals.push_back({request, pattern_, [self](const Error& error) {
                        self->stopped_ = true;
                        self->unsubscribe();
                        throw Error(error.uri(), "the provider of " + quote(self->pattern_) +
                                                     " could not listen again: " + error.message());
                      }});
}

void Provider::Impl::ready() {
  const Pending request = prepare();
  send(request, "spillway.listen.ready", id());
  live_session()->await(*request);
}

void Provider::Impl::release(std::string_view topic) {
  const Pending request = prepare([self = shared_from_this(), name = std::string(topic)](
                                      const Value& /*result*/) { self->end(name, "released"); });
  send(request, "spillway.listen.release", Value::array({id(), topic}));
  live_session()->await(*request);
}

// The router fences only sessions that are listening, so the application must stop publishing
// before the listener is removed.
void Provider::Impl::stop() {
  const Pending request = prepare();
  const auto stop_now = [self = shared_from_this(), request] {
    self->end_all("stopped");
    try {
      self->send(request, "spillway.listen.stop", self->id());
    } catch (const Error& error) {
      static_cast<void>(request->settle(error));  // it has no continuations
    }
  };
  if (std::this_thread::get_id() == client_thread_) {
    stop_now();
  } else if (!live_session()->post(stop_now)) {
    throw client::session_ended();
  }
  live_session()->await(*request);
  unsubscribe();
}

void Provider::Impl::drain() {
  is_draining_ = true;
  const Pending request =
      prepare([self = shared_from_this()](const Value& /*result*/) { self->end_all("drain"); });
  send(request, "spillway.listen.stop", id(), {{"drain", true}});
  live_session()->await(*request);
  unsubscribe();
}

void Provider::Impl::accept(OfferId offer, std::string topic, OnStart on_start, OnStop on_stop) {
  const auto self = shared_from_this();
  auto begin = [self, topic = std::move(topic), on_start = std::move(on_start),
                on_stop = std::move(on_stop)](const Value& epoch) {
    if (self->stopped_) return;
    self->owned_[topic] = on_stop;
    if (on_start) on_start(epoch.get<std::uint64_t>());
  };
  post([self, offer, begin = std::move(begin)] {
    if (offer.disconnects != self->disconnects_) return;
    self->send(self->prepare(begin), "spillway.listen.accept", offer.id);
  });
}

void Provider::Impl::reject(OfferId offer, Value how) {
  post([self = shared_from_this(), offer, how = std::move(how)] {
    if (offer.disconnects != self->disconnects_) return;
    self->send(self->prepare(), "spillway.listen.reject", offer.id, how);
  });
}

// Runs on the handlers' thread, so that a hung handler stops the heartbeats.
void Provider::Impl::send_heartbeat(std::uint64_t disconnects) {
  const auto session = live_session();
  if (stopped_ || disconnects != disconnects_ || !session->is_joined()) return;
  const auto self = shared_from_this();
  session->post_at(
      std::chrono::steady_clock::now() + Duration(options_.heartbeat) / kHeartbeatsPerPeriod,
      [self, disconnects] { self->send_heartbeat(disconnects); });
  Value report;
  if (options_.load) {
    // Clamp the load, or the router would reject the whole heartbeat. NaN counts as full.
    const double load = options_.load();
    report["load"] = load < 1 ? std::max(load, 0.0) : 1.0;
  }
  post([self, report] {
    self->send(self->prepare(), "spillway.listen.heartbeat", self->id(), report);
  });
}

void Provider::Impl::end(const std::string& topic, std::string_view reason) {
  const auto ended = owned_.extract(topic);
  if (ended && ended.mapped()) ended.mapped()(reason);
}

void Provider::Impl::end_all(std::string_view reason) {
  stopped_ = true;
  end_owned(reason);
}

void Provider::Impl::end_owned(std::string_view reason) {
  while (!owned_.empty()) {
    const std::string topic = owned_.begin()->first;
    try {
      end(topic, reason);
    } catch (const std::exception& error) {
      spdlog::error("on_stop of {} threw: {}", quote(topic), quote(error.what()));
    } catch (...) {
      spdlog::error("on_stop of {} threw", quote(topic));
    }
  }
}

std::shared_ptr<Client::Impl> Provider::Impl::live_session() const {
  auto session = session_.lock();
  if (!session) throw client::session_ended();
  return session;
}

Provider::Impl::Pending Provider::Impl::prepare(std::function<void(const Value&)> on_result) const {
  Pending request = live_session()->new_request();
  if (!on_result) return request;
  request->on_reply = [self = shared_from_this(), on_result = std::move(on_result)](
                          const client::Outcome& outcome, std::uint64_t /*position*/) {
    if (outcome) self->post([on_result, result = outcome->result.value()] { on_result(result); });
  };
  return request;
}

void Provider::Impl::send(const Pending& request, std::string_view procedure, const Value& args,
                          const Value& kwargs) const {
  const auto connection = live_session()->connection();
  const auto payload = connection->sender.pack(args, kwargs);
  request->procedure = procedure;
  connection->sender.send(wamp::Call{.procedure = procedure, .payload = payload.view()}, request);
}

void Provider::Impl::post(client::Task task) const {
  const auto session = session_.lock();
  if (!session) return;
  session->post([session = session.get(), task = std::move(task)] {
    try {
      if (session->is_joined()) task();
    } catch (const Error& error) {
      if (error.uri() != client::kSessionEnded) throw;
    }
  });
}

void Provider::Impl::subscribe(const char* topic, std::function<void(const Value&)> handler) {
  subscriptions_.push_back(live_session()->subscribe(
      topic, {}, [this, handler = std::move(handler)](const Event& event) {
        const Value& notice = event.args().at(0);
        if (notice.at("listener") == id()) handler(notice);
      }));
}

void Provider::Impl::unsubscribe() {
  try {
    for (const Subscription subscription : subscriptions_)
      live_session()->unsubscribe(subscription);
  } catch (const Error& error) {
    spdlog::debug("listener {} was unsubscribed already: {}", id(), error.what());
  }
}

Provider Client::provide(std::string_view pattern, std::function<void(const Offer&)> handler,
                         ProvideOptions options) {
  auto provider = std::make_shared<Provider::Impl>(impl().weak_from_this(), std::move(options));
  provider->start(pattern, std::move(handler));
  return Provider(std::move(provider));
}

const std::string& Offer::topic() const { return impl_->topic; }
std::uint64_t Offer::subscribers() const { return impl_->subscribers; }

void Offer::accept(std::function<void(std::uint64_t)> on_start,
                   std::function<void(std::string_view)> on_stop) const {
  impl_->accept(std::move(on_start), std::move(on_stop));
}

void Offer::busy(std::optional<std::chrono::milliseconds> retry) const {
  impl_->reject(retry ? Value{{"retry_ms", retry->count()}} : Value());
}

void Offer::unsupported() const { impl_->reject({{"reason", "unsupported"}}); }

std::uint64_t Provider::listener_id() const { return impl_->id(); }
void Provider::ready() const { impl_->ready(); }
void Provider::release(std::string_view topic) const { impl_->release(topic); }
void Provider::stop() const { impl_->stop(); }
void Provider::drain() const { impl_->drain(); }

}  // namespace spillway
