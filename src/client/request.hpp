// A request that awaits the router's answer. Its sender fills in the public fields before it
// shares it; after that any thread may settle it or wait for it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>
#include <string>
#include <vector>

#include "client/task_queue.hpp"
#include "policy/timers.hpp"
#include "wamp/expected.hpp"
#include "wamp/ids.hpp"

namespace spillway {
namespace client {

// What a reply that is not an ERROR holds.
struct Answer {
  std::uint64_t id = 0;  // of the publication, subscription or registration
  Result result;
};

using Outcome = Expected<Answer, Error>;
using Request = PendingCall::Impl;

}  // namespace client

struct PendingCall::Impl {
 public:
  std::weak_ptr<Client::Impl> session;
  RequestId id{};
  std::string procedure;  // of a call
  std::optional<std::chrono::milliseconds> timeout;
  std::atomic<Instant> deadline = Instant::max();  // each progressive result moves it on
  // Only the client's thread touches it once the request is sent.
  std::shared_ptr<const std::function<void(const Result&)>> on_progress;
  // Runs on the client's thread, before anyone learns the outcome. `position` is the reply's.
  std::function<void(const client::Outcome&, std::uint64_t position)> on_reply;

  // Only the first outcome counts. Returns the continuations that are now due.
  [[nodiscard]] std::vector<client::Task> settle(client::Outcome outcome);
  bool settled() const;
  // False if the deadline came first.
  bool wait() const;
  // Keeps the continuation for settle(), or returns false if that has happened.
  bool continue_with(const client::Task& continuation);
  // Once settled. Throws the Error, if that is the outcome.
  const client::Answer& answer() const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable settled_;
  std::optional<client::Outcome> outcome_;
  std::vector<client::Task> continuations_;
};

}  // namespace spillway
