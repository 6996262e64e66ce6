// Keeps one session open for a follower or a queue worker: on a thread of its own it connects, lets
// the subclass begin, and connects again after any failure. Any thread may call it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <spillway/client.hpp>
#include <string>
#include <string_view>
#include <thread>

namespace spillway::client {

inline constexpr std::string_view kNoSuchQueue = "spillway.error.no_such_queue";

class SessionLoop : public std::enable_shared_from_this<SessionLoop> {
 public:
  // The client that it returns must end with its connection.
  using Connect = std::function<Client(ClientOptions)>;

  struct Settings {
    std::string name;  // for the log, such as `the follower of stream "orders"`
    Connect connect;
    ClientOptions client;
    std::chrono::milliseconds first_pause;
    std::chrono::milliseconds longest_pause;
    std::function<void(const Gap&)> on_gap;
    std::function<void(std::exception_ptr)> on_error;
  };

  // Its connections ping a silent router, as `client.reconnect` says or else by its defaults.
  static Connect connect_to(std::string url, const ClientOptions& client);

  explicit SessionLoop(Settings settings);
  virtual ~SessionLoop();

  void start();
  // No handler starts after it returns, and outside a handler it waits for the loop to end.
  void stop();

  // Call it before the application's code on the client's thread. It returns false after a stop or
  // a failure, and that code must then not run.
  bool enter_handler();
  // Passes a failure to `on_error`, or logs it.
  void report(const std::exception_ptr& failure) const;

 protected:
  // Both run on the loop's thread. What begin() or a handler throws ends the connection.
  virtual void begin(const std::shared_ptr<Client>& client) = 0;
  // Runs before the client leaves, if begin() has returned.
  virtual void end(Client& /*client*/) {}
  // Runs on the client's thread, after enter_handler().
  virtual void on_gap(const Gap& gap);

  // The next pause is the first again.
  void on_progress();
  // Ends the connection, and the loop with it.
  void on_queue_deleted();

 private:
  void run();
  void serve_connection();
  void on_revoked(const Event& event);
  void fail_with(std::uint64_t connection, const std::exception_ptr& failure);

  const Settings settings_;

  std::mutex mutex_;  // guards this group
  std::condition_variable changed_;
  std::chrono::milliseconds pause_;
  std::uint64_t connection_ = 0;
  std::exception_ptr failure_;  // of the current connection
  bool is_last_connection_ = false;
  bool stopped_ = false;

  std::mutex thread_mutex_;
  std::thread thread_;
};

}  // namespace spillway::client
