#include <algorithm>
#include <future>
#include <mutex>
#include <spillway/queue.hpp>
#include <utility>

#include "base/log.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"
#include "client/streams/encoded_event.hpp"
#include "client/streams/procedures.hpp"
#include "client/streams/session_loop.hpp"

namespace spillway {
namespace {

PendingAck<void> without_result(PendingCall call) {
  return {std::move(call), [](const PendingCall& pending) { pending.get(); }};
}

}  // namespace

class Delivery::Impl {
 public:
  Impl(std::weak_ptr<client::SessionLoop> worker, std::shared_ptr<Client> session,
       const client::EncodedEvent& encoded, std::chrono::milliseconds retry_delay)
      : attempt(encoded.attempt),
        connection(std::move(session)),
        worker_(std::move(worker)),
        id_(encoded.delivery),
        retry_delay_(retry_delay) {}
  ~Impl() { retry(retry_delay_); }

  PendingCall ack() { return answer("spillway.queue.ack", Value(id_)); }
  PendingCall retry(std::chrono::milliseconds delay) {
    return answer("spillway.queue.retry", {id_, std::max<std::int64_t>(delay.count(), 0)});
  }
  PendingCall touch() const { return send("spillway.queue.touch", Value(id_)); }

  StoredEvent event;
  const std::uint64_t attempt;
  const std::shared_ptr<Client> connection;

 private:
  PendingCall answer(std::string_view procedure, const Value& args) {
    const std::scoped_lock lock(mutex_);
    if (!answer_) answer_ = send(procedure, args);
    return *answer_;
  }

  PendingCall send(std::string_view procedure, const Value& args) const {
    auto request = std::make_shared<client::Request>();
    try {
      Client::Impl& session = Client::Impl::of(*connection);
      request->session = session.weak_from_this();
      request->on_reply = [&session, worker = worker_](const client::Outcome& outcome,
                                                       std::uint64_t /*position*/) {
        if (outcome) return;
        // As a task, since a handler may be waiting for this reply.
        session.post([worker, error = outcome.error()] {
          const auto live = worker.lock();
          if (live && live->enter_handler()) live->report(std::make_exception_ptr(error));
        });
      };
      session.call(request, procedure, args, {}, {});
    } catch (const Error& error) {
      // The session has ended, which the worker reports, and the router delivers the event again.
      static_cast<void>(request->settle(error));
    }
    return PendingCall(std::move(request));
  }

  const std::weak_ptr<client::SessionLoop> worker_;
  const std::uint64_t id_;
  const std::chrono::milliseconds retry_delay_;
  std::mutex mutex_;
  std::optional<PendingCall> answer_;
};

const StoredEvent& Delivery::event() const { return impl_->event; }
std::uint64_t Delivery::attempt() const { return impl_->attempt; }
Client& Delivery::client() const { return *impl_->connection; }
PendingAck<void> Delivery::ack() const { return without_result(impl_->ack()); }
PendingAck<void> Delivery::touch() const { return without_result(impl_->touch()); }

PendingAck<void> Delivery::retry(std::chrono::milliseconds delay) const {
  return without_result(impl_->retry(delay));
}

class QueueWorker::Impl final : public client::SessionLoop {
 public:
  Impl(Connect connect, QueueWorkerOptions options)
      : SessionLoop({"the worker of queue " + quote(options.queue), std::move(connect),
                     options.client, options.first_pause, options.longest_pause, options.on_gap,
                     options.on_error}),
        options_(std::move(options)) {}

 private:
  void begin(const std::shared_ptr<Client>& session) override {
    messages_ = session->subscribe("spillway.queue.on_message",
                                   [this, weak = std::weak_ptr(session)](const Event& event) {
                                     if (enter_handler())
                                       deliver(weak.lock(), client::EncodedEvent::in(event));
                                   });
    if (has_joined_ && is_queue_gone(*session)) return on_queue_deleted();
    Value settings = client::filter_arguments(options_.topic, options_.match);
    if (options_.only_new) settings["after"] = "now";
    if (options_.after) settings["after"] = *options_.after;
    settings["max_in_flight"] = options_.max_in_flight;
    settings["ack_timeout_ms"] = options_.ack_timeout.count();
    settings["max_attempts"] = options_.max_attempts;
    session->call("spillway.queue.join", Value::array({options_.stream, options_.queue}), settings,
                  {.timeout = options_.client.timeout});
    has_joined_ = true;
  }

  // A worker that was away has not been told. One that may not ask cannot find out.
  bool is_queue_gone(Client& session) const {
    try {
      session.call("spillway.queue.stats", Value::array({options_.stream, options_.queue}), {},
                   {.timeout = options_.client.timeout});
      return false;
    } catch (const Error& error) {
      if (error.uri() == "wamp.error.not_authorized") return false;
      if (error.uri() != client::kNoSuchQueue) throw;
      return true;
    }
  }

  // The router counts the end of a session as a failed attempt, but not an UNSUBSCRIBE.
  void end(Client& leaving) override {
    Client::Impl& session = Client::Impl::of(leaving);
    // A handler that is running may take longer than the timeout, and its answer must still count.
    const auto is_idle = std::make_shared<std::promise<void>>();
    const std::future<void> idle = is_idle->get_future();
    if (!session.post([is_idle] { is_idle->set_value(); })) return;
    idle.wait();
    session.unsubscribe(messages_, client::deadline_after(options_.client.timeout));
  }

  void deliver(std::shared_ptr<Client> session, const client::EncodedEvent& encoded) {
    on_progress();
    const auto delivery = std::make_shared<Delivery::Impl>(weak_from_this(), std::move(session),
                                                           encoded, options_.retry_delay);
    try {
      auto event = encoded.decode();
      if (!event) {
        throw Error(client::kInvalidArgument,
                    fmt::format("the event with sequence {} does not fit a spillway::Value",
                                encoded.sequence));
      }
      delivery->event = std::move(*event);
      options_.on_delivery(Delivery(delivery));
    } catch (...) {
      delivery->retry(options_.retry_delay);
      if (enter_handler()) report(std::current_exception());
    }
  }

  const QueueWorkerOptions options_;
  Subscription messages_{};  // of the current connection
  bool has_joined_ = false;
};

QueueWorker::QueueWorker(std::string url, QueueWorkerOptions options)
    : QueueWorker{Impl::connect_to(std::move(url), options.client), std::move(options)} {}

QueueWorker::QueueWorker(Connect connect, QueueWorkerOptions options) {
  if (!connect || options.stream.empty() || options.queue.empty() || !options.on_delivery) {
    throw Error(client::kInvalidArgument,
                "a queue worker needs a way to connect, a stream, a queue and on_delivery");
  }
  impl_ = std::make_shared<Impl>(std::move(connect), std::move(options));
  impl_->start();
}

QueueWorker::QueueWorker(QueueWorker&&) noexcept = default;

QueueWorker& QueueWorker::operator=(QueueWorker&& other) noexcept {
  if (this != &other) {
    stop();
    impl_ = std::move(other.impl_);
  }
  return *this;
}

QueueWorker::~QueueWorker() { stop(); }

void QueueWorker::stop() noexcept {
  // The copy outlasts a handler that destroys this object meanwhile.
  if (const auto worker = impl_) worker->stop();
}

}  // namespace spillway
