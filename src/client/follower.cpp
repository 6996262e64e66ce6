#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <spillway/follower.hpp>
#include <thread>

#include "client/errors.hpp"
#include "policy/log.hpp"

namespace spillway {
namespace {

constexpr std::string_view kOnEvent = "spillway.stream.on_event";

// The follower whose handler this thread is in.
thread_local const void* handling_for = nullptr;

StoredEvent stored_event_in(const Value& fields) {
  const std::chrono::milliseconds time{fields.at("time_ms").get<std::int64_t>()};
  return {fields.at("sequence").get<std::uint64_t>(),
          fields.at("publication").get<std::uint64_t>(),
          fields.at("topic").get<std::string>(),
          std::chrono::system_clock::time_point{time},
          fields.at("args"),
          fields.at("kwargs"),
          fields.value("details", Value::object())};
}

}  // namespace

// Its own thread makes one connection after another. Events are handled on the client's thread.
class Follower::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Connect connect, FollowerOptions options)
      : connect_(std::move(connect)),
        options_(std::move(options)),
        position_(options_.after),
        pause_(options_.first_pause) {}

  void start() {
    const std::scoped_lock lock(joining_);
    thread_ = std::thread([self = shared_from_this()] { self->run(); });
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  // Only after a stop from inside a handler is the thread still there.
  ~Impl() {
    if (thread_.joinable()) thread_.detach();
  }

  std::optional<std::uint64_t> position() const {
    const std::scoped_lock lock(mutex_);
    return position_;
  }

  void stop() {
    {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
    }
    changed_.notify_all();
    if (handling_for == this) return;
    const std::scoped_lock lock(joining_);
    if (thread_.joinable()) thread_.join();
  }

 private:
  void run() {
    handling_for = this;
    while (true) {
      follow();
      std::unique_lock lock(mutex_);
      if (stopped_) return;
      const std::exception_ptr failure = failure_;
      lock.unlock();
      report(failure);
      lock.lock();
      if (changed_.wait_for(lock, pause_, [this] { return stopped_; })) return;
      pause_ = std::min(std::max(2 * pause_, std::chrono::milliseconds{1}), options_.longest_pause);
      failure_ = nullptr;
      ++connection_;
    }
  }

  // Returns once the connection has failed or the follower is stopped, and no handler is running.
  void follow() {
    ClientOptions options = options_.client;
    const auto fail = std::bind_front(&Impl::fail_with, shared_from_this(), connection_);
    options.on_handler_error = fail;
    options.on_end = [fail](const SessionEnd& end) {
      fail(std::make_exception_ptr(Error(end.reason, end.message)));
    };
    // It outlives the try, or its own leaving would be reported in place of the failure.
    std::optional<Client> connection;
    try {
      Client& client = connection.emplace(connect_(std::move(options)));
      client.on_gap([this](const Gap& gap) { on_gap(gap); });
      client.subscribe(kOnEvent, [this](const Event& event) { on_event(event); });
      client.subscribe("spillway.session.on_revoked", [](const Event& event) {
        throw Error(event.args().at(0).value("reason", ""), "the router has ended the following");
      });
      resume(client);
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return stopped_ || failure_ != nullptr; });
    } catch (...) {
      fail(std::current_exception());
    }
  }

  void resume(Client& client) {
    const Value stream = Value::array({options_.stream});
    const CallOptions call{.timeout = options_.client.timeout};
    // Where the stream is behind the position it is not the same one, and following would skip
    // events in silence. That is an error from the router.
    const Value from = client
                           .call("spillway.stream.read", stream,
                                 {{"limit", 0}, {"min_sequence", position().value_or(0)}}, call)
                           .value();
    if (!position()) advance(from.at("first_sequence").get<std::uint64_t>() - 1);
    client.call("spillway.stream.follow", stream, {{"after", position().value_or(0)}}, call);
  }

  void on_event(const Event& event) {
    if (!enter_handler()) return;
    const StoredEvent stored = stored_event_in(event.args().at(0));
    options_.on_event(stored);
    advance(stored.sequence);
  }

  void on_gap(const Gap& gap) {
    if (!enter_handler()) return;
    if (options_.on_gap) {
      options_.on_gap(gap);
    } else {
      spdlog::warn("the follower of stream {} missed {} events: {}", quote(options_.stream),
                   gap.dropped.value_or(0), quote(gap.reason));
    }
    if (gap.dropped && gap.details.contains("sequence")) {
      advance(gap.details["sequence"].get<std::uint64_t>() + *gap.dropped - 1);
    }
  }

  // What comes behind a failure comes again on the next connection.
  bool enter_handler() {
    handling_for = this;
    const std::scoped_lock lock(mutex_);
    return !stopped_ && failure_ == nullptr;
  }

  void advance(std::uint64_t sequence) {
    const std::scoped_lock lock(mutex_);
    position_ = sequence;
    pause_ = options_.first_pause;
  }

  void fail_with(std::uint64_t connection, const std::exception_ptr& failure) {
    const std::scoped_lock lock(mutex_);
    if (connection == connection_ && failure_ == nullptr) failure_ = failure;
    changed_.notify_all();
  }

  void report(const std::exception_ptr& failure) const {
    try {
      if (options_.on_error) return options_.on_error(failure);
      std::rethrow_exception(failure);
    } catch (const std::exception& error) {
      spdlog::warn("the follower of stream {} will connect again: {}", quote(options_.stream),
                   quote(error.what()));
    } catch (...) {
      spdlog::warn("the follower of stream {} will connect again", quote(options_.stream));
    }
  }

  const Connect connect_;
  const FollowerOptions options_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::uint64_t> position_;
  std::chrono::milliseconds pause_;
  std::uint64_t connection_ = 0;
  std::exception_ptr failure_;  // of that connection
  bool stopped_ = false;

  std::mutex joining_;
  std::thread thread_;
};

Follower::Follower(std::string url, FollowerOptions options)
    : Follower([url = std::move(url)](
                   ClientOptions client) { return Client::connect(url, std::move(client)); },
               std::move(options)) {}

Follower::Follower(Connect connect, FollowerOptions options) {
  if (!connect || options.stream.empty() || !options.on_event) {
    throw Error(client::kInvalidArgument,
                "a follower needs a way to connect, a stream and on_event");
  }
  impl_ = std::make_shared<Impl>(std::move(connect), std::move(options));
  impl_->start();
}

Follower::Follower(Follower&&) noexcept = default;

Follower& Follower::operator=(Follower&& other) noexcept {
  if (this != &other) {
    stop();
    impl_ = std::move(other.impl_);
  }
  return *this;
}

Follower::~Follower() { stop(); }

std::uint64_t Follower::position() const { return impl_ ? impl_->position().value_or(0) : 0; }

void Follower::stop() noexcept {
  // A handler that runs meanwhile may destroy this object.
  if (const auto impl = impl_) impl->stop();
}

}  // namespace spillway
