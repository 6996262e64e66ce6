#include "client/streams/session_loop.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "client/connect.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {
namespace {

// The loop whose handler the current thread is running.
thread_local const SessionLoop* current_loop = nullptr;

}  // namespace

SessionLoop::Connect SessionLoop::connect_to(std::string url, const ClientOptions& client) {
  return [url = std::move(url),
          pings = client.reconnect.value_or(ReconnectOptions{})](ClientOptions options) {
    options.reconnect = pings;
    return connect_once(url, std::move(options));
  };
}

SessionLoop::SessionLoop(Settings settings)
    : settings_(std::move(settings)), pause_(settings_.first_pause) {}

// The thread is still joinable only if stop() was called from inside a handler.
SessionLoop::~SessionLoop() {
  if (thread_.joinable()) thread_.detach();
}

void SessionLoop::start() {
  const std::scoped_lock lock(thread_mutex_);
  thread_ = std::thread([self = shared_from_this()] { self->run(); });
}

void SessionLoop::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_all();
  if (current_loop == this) return;
  const std::scoped_lock lock(thread_mutex_);
  if (thread_.joinable()) thread_.join();
}

void SessionLoop::run() {
  current_loop = this;
  while (true) {
    serve_connection();
    std::unique_lock lock(mutex_);
    if (stopped_) return;
    const std::exception_ptr failure = failure_;
    lock.unlock();
    report(failure);
    lock.lock();
    if (is_last_connection_ || changed_.wait_for(lock, pause_, [this] { return stopped_; })) return;
    pause_ = std::min(std::max(2 * pause_, std::chrono::milliseconds{1}), settings_.longest_pause);
    failure_ = nullptr;
    ++connection_;
  }
}

// Returns once the connection has failed or the loop is stopped, and no handler is running.
void SessionLoop::serve_connection() {
  ClientOptions options = settings_.client;
  options.reconnect.reset();  // what begin() asks for ends with its session, so see each end
  const auto fail = std::bind_front(&SessionLoop::fail_with, shared_from_this(), connection_);
  options.on_handler_error = fail;
  options.on_end = [fail](const SessionEnd& end) {
    fail(std::make_exception_ptr(Error(end.reason, end.message)));
  };
  // It leaves after the try block, or its GOODBYE would be reported instead of the failure.
  std::shared_ptr<Client> client;
  try {
    client = std::make_shared<Client>(settings_.connect(std::move(options)));
    client->on_gap([this](const Gap& gap) {
      if (enter_handler()) on_gap(gap);
    });
    client->subscribe("spillway.session.on_revoked",
                      [this](const Event& event) { on_revoked(event); });
    begin(client);
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return stopped_ || failure_ != nullptr; });
    }
    end(*client);
  } catch (...) {
    fail(std::current_exception());
  }
  if (client) client->leave();
}

void SessionLoop::on_gap(const Gap& gap) {
  if (settings_.on_gap) return settings_.on_gap(gap);
  spdlog::warn("{} missed {} events: {}", settings_.name,
               gap.dropped ? std::to_string(*gap.dropped) : "some", quote(gap.reason));
}

void SessionLoop::on_revoked(const Event& event) {
  const std::string reason = wamp::text_at(event.args().at(0), "reason");
  if (reason != kNoSuchQueue) throw Error(reason, "the router has ended the delivery of events");
  on_queue_deleted();
}

// Joining again would create the queue anew, and deliver every finished event once more.
void SessionLoop::on_queue_deleted() {
  const std::scoped_lock lock(mutex_);
  is_last_connection_ = true;
  failure_ = std::make_exception_ptr(
      Error(std::string(kNoSuchQueue), "the queue was deleted, so the worker stops"));
  changed_.notify_all();
}

bool SessionLoop::enter_handler() {
  current_loop = this;
  const std::scoped_lock lock(mutex_);
  return !stopped_ && failure_ == nullptr;
}

void SessionLoop::on_progress() {
  const std::scoped_lock lock(mutex_);
  pause_ = settings_.first_pause;
}

void SessionLoop::fail_with(std::uint64_t connection, const std::exception_ptr& failure) {
  const std::scoped_lock lock(mutex_);
  if (connection == connection_ && failure_ == nullptr) failure_ = failure;
  changed_.notify_all();
}

void SessionLoop::report(const std::exception_ptr& failure) const {
  try {
    if (settings_.on_error) return settings_.on_error(failure);
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    spdlog::warn("{} had an error: {}", settings_.name, quote(error.what()));
  } catch (...) {
    spdlog::warn("{} had an error", settings_.name);
  }
}

}  // namespace spillway::client
