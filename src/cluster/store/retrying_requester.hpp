// Makes JetStream requests, and retries them until they succeed, are refused or time out. Owned by
// the realm's thread, and calls nothing back once it is destroyed.
#pragma once

#include "cluster/nats/jetstream.hpp"
#include "cluster/store/aliases.hpp"

namespace spillway::cluster::jetstore {

inline constexpr std::chrono::seconds kAttemptTimeout{2};

Failure failure_of(const nats::ApiError& error);

// Decides when to stop retrying. The timeout outlasts a NATS election, but after one expiry it is
// short until a request succeeds.
class RetryDeadline {
 public:
  void reset() { timed_out_ = false; }
  bool has_expired(Duration waited, const Bus& bus) {
    const bool ended = waited >= (timed_out_ || bus.error() ? kShortTimeout : kQuorumTimeout);
    timed_out_ = timed_out_ || ended;
    return ended;
  }

 private:
  bool timed_out_ = false;
};

using nats::Found;

class RetryingRequester {
 public:
  using Attempt = std::function<void(nats::ApiCallback)>;

  RetryingRequester(Bus& connection, Timers& realm_timers);

  void with_retries(const Attempt& attempt, nats::ApiCallback callback) {
    retry_since(timers.now(), attempt, std::move(callback));
  }
  void call(const std::string& api, const Value& body, nats::ApiCallback callback);
  // `query` is the body of STREAM.MSG.GET. Only the stream's leader is asked: a replica that was
  // frozen or cut off can hold the same events under other sequences.
  void get(const std::string& stream, const Value& query, Callback<Found> callback);
  // Needs at least one query.
  void get_all(const std::string& stream, const std::vector<Value>& queries,
               Callback<std::vector<Found>> callback);

  Bus& bus;
  Timers& timers;
  nats::JetStream once;

 private:
  void retry_since(Instant start, const Attempt& attempt, nats::ApiCallback callback);

  RetryDeadline retry_deadline_;
  std::vector<std::function<void()>> retries_;
  Timer next_retry_;
};

}  // namespace spillway::cluster::jetstore
