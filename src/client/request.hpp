// A request that awaits the router's reply. The sender fills in the public fields before sharing
// it. After that, any thread may settle it (set its outcome) or wait for it.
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

#include "base/expected.hpp"
#include "base/timers.hpp"
#include "client/task_queue.hpp"
#include "wamp/messages/ids.hpp"
#include "wamp/messages/payload.hpp"

namespace spillway {
namespace client {

// The content of a successful reply.
struct Response {
  std::uint64_t id = 0;  // of the publication, subscription or registration
  Result result;
  wamp::OwnedPayload encoded;  // in place of `result`, if the request has `keeps_encoding`
};

using Outcome = Expected<Response, Error>;
using Request = PendingCall::Impl;

}  // namespace client

struct PendingCall::Impl {
 public:
  static Impl& of(const PendingCall& call) { return *call.impl_; }

  std::weak_ptr<Client::Impl> session;
  RequestId id{};
  std::string procedure;  // of a call
  // A Value would sort the keys of the result, and cannot hold every number.
  bool keeps_encoding = false;
  std::optional<std::chrono::milliseconds> timeout;
  std::atomic<Instant> deadline = Instant::max();  // extended by each progressive result
  // Only the client's thread touches it once the request is sent.
  std::shared_ptr<const std::function<void(const Result&)>> on_progress;
  // Runs on the client's thread before the request is settled. `position` is the reply's position
  // in the Inbox.
  std::function<void(const client::Outcome&, std::uint64_t position)> on_reply;

  // Sets the outcome, unless it is already set. Returns the continuations to run now.
  [[nodiscard]] std::vector<client::Task> settle(client::Outcome outcome);
  bool settled() const;
  // Waits for the outcome. Returns false if the deadline passes first.
  bool wait() const;
  // Stores the continuation for settle(). Returns false if the request is already settled.
  bool continue_with(const client::Task& continuation);
  // Returns the response, or throws the Error. The request must be settled.
  const client::Response& response() const;
  // Returns nullopt unless the request has failed.
  std::optional<Error> error() const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable settled_;
  std::optional<client::Outcome> outcome_;
  std::vector<client::Task> continuations_;
};

}  // namespace spillway
