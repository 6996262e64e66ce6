#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <spillway/follower.hpp>
#include <thread>

#include "base/log.hpp"
#include "client/errors.hpp"

namespace spillway {
namespace {

constexpr std::string_view kOnEvent = "spillway.stream.on_event";

// The follower whose handler the current thread is running.
thread_local const void* current_follower = nullptr;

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

// Reconnects in a loop on its own thread. Events are handled on the client's thread.
class Follower::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Connect connect, FollowerOptions options)
      : connect_(std::move(connect)),
        options_(std::move(options)),
        position_(options_.after),
        publication_(options_.after_publication),
        backoff_(options_.first_pause) {}

  void start() {
    const std::scoped_lock lock(thread_mutex_);
    thread_ = std::thread([self = shared_from_this()] { self->run(); });
  }
  // The thread is still joinable only if stop() was called from inside a handler.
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
    if (current_follower == this) return;
    const std::scoped_lock lock(thread_mutex_);
    if (thread_.joinable()) thread_.join();
  }

 private:
  void run() {
    current_follower = this;
    while (true) {
      follow();
      std::unique_lock lock(mutex_);
      if (stopped_) return;
      const std::exception_ptr failure = failure_;
      lock.unlock();
      report(failure);
      lock.lock();
      if (changed_.wait_for(lock, backoff_, [this] { return stopped_; })) return;
      backoff_ =
          std::min(std::max(2 * backoff_, std::chrono::milliseconds{1}), options_.longest_pause);
      failure_ = nullptr;
      ++connection_;
    }
  }

  // Returns once the connection has failed or the follower is stopped, and no handler is running.
  void follow() {
    ClientOptions options = options_.client;
    options.reconnect.reset();  // a follow ends with its session, so this loop must see each end
    const auto fail = std::bind_front(&Impl::fail_with, shared_from_this(), connection_);
    options.on_handler_error = fail;
    options.on_end = [fail](const SessionEnd& end) {
      fail(std::make_exception_ptr(Error(end.reason, end.message)));
    };
    // Outside the try block, or its GOODBYE would be reported instead of the failure.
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
    if (!position()) {
      const Value held = client.call("spillway.stream.read", stream, {{"limit", 0}}, call).value();
      advance(held.at("first_sequence").get<std::uint64_t>() - 1);
    }
    client.call("spillway.stream.follow", stream, position_arguments(), call);
  }

  // The router rejects a position that the stream lacks, because following would skip events.
  Value position_arguments() const {
    const std::scoped_lock lock(mutex_);
    Value arguments{{"after", position_.value_or(0)}};
    if (publication_) arguments["after_publication"] = *publication_;
    return arguments;
  }

  void on_event(const Event& event) {
    if (!enter_handler()) return;
    const StoredEvent stored = stored_event_in(event.args().at(0));
    options_.on_event(stored);
    advance(stored.sequence, stored.publication);
  }

  void on_gap(const Gap& gap) {
    if (!enter_handler()) return;
    if (options_.on_gap) {
      options_.on_gap(gap);
    } else {
      spdlog::warn("the follower of stream {} missed {} events: {}", quote(options_.stream),
                   gap.dropped ? std::to_string(*gap.dropped) : "some", quote(gap.reason));
    }
    if (!gap.details.contains("sequence")) return;
    std::optional<std::uint64_t> publication;
    if (gap.dropped == 1U && gap.details.contains("first_publication")) {
      publication = gap.details["first_publication"].get<std::uint64_t>();
    }
    // The gap of a rewound stream has no count, and the stream continues at that sequence.
    advance(gap.details["sequence"].get<std::uint64_t>() + gap.dropped.value_or(0) - 1,
            publication);
  }

  // Returns false after a stop or a failure. The next connection redelivers the skipped events.
  bool enter_handler() {
    current_follower = this;
    const std::scoped_lock lock(mutex_);
    return !stopped_ && failure_ == nullptr;
  }

  void advance(std::uint64_t sequence, std::optional<std::uint64_t> publication = {}) {
    const std::scoped_lock lock(mutex_);
    position_ = sequence;
    publication_ = publication;
    backoff_ = options_.first_pause;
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
  std::optional<std::uint64_t> publication_;  // of the event at position_, if known
  std::chrono::milliseconds backoff_;
  std::uint64_t connection_ = 0;
  std::exception_ptr failure_;  // of the current connection
  bool stopped_ = false;

  std::mutex thread_mutex_;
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
  if (options.after_publication && options.after.value_or(0) == 0) {
    throw Error(client::kInvalidArgument, "after_publication needs after");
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
  // Hold a reference, because a handler that runs meanwhile may destroy this object.
  if (const auto impl = impl_) impl->stop();
}

}  // namespace spillway
