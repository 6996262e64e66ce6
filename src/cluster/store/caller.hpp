// Requests to JetStream that are tried again until a quorum answers or patience ends. It belongs to
// the realm's thread, and answers nothing once it is destroyed.
#pragma once

#include "cluster/nats/jetstream.hpp"
#include "cluster/store/vocabulary.hpp"

namespace spillway::cluster::jetstore {

// Of one attempt.
inline constexpr std::chrono::seconds kAttemptTimeout{2};

Failure failure_of(const nats::ApiError& error);

// Outlasts an election, but not twice in a row.
class Patience {
 public:
  void renew() { was_in_vain_ = false; }
  bool has_ended(Duration waited, const Bus& bus) {
    const bool ended = waited >= (was_in_vain_ || bus.trouble() ? kShortPatience : kPatience);
    was_in_vain_ = was_in_vain_ || ended;
    return ended;
  }

 private:
  bool was_in_vain_ = false;
};

struct StoredMessage {
  std::uint64_t sequence = 0;
  std::string subject;
  std::string data;
  std::string id;  // by which NATS knows a repeat
};
using Found = std::optional<StoredMessage>;

// Of a reply to STREAM.MSG.GET.
Expected<Found> found_in(const nats::ApiResult& reply);

class Caller {
 public:
  using Attempt = std::function<void(nats::ApiAnswer)>;

  Caller(Bus& connection, Timers& realm_timers);

  void persist(const Attempt& attempt, nats::ApiAnswer answer);
  void call(const std::string& api, const Value& body, Answer<Value> answer);
  // `query` is that of STREAM.MSG.GET. Only the leader is asked: a replica that was frozen or cut
  // off can hold the same events under other sequences.
  void get(const std::string& stream, const Value& query, Answer<Found> answer);
  // Needs at least one query.
  void get_all(const std::string& stream, const std::vector<Value>& queries,
               Answer<std::vector<Found>> answer);

  Bus& bus;
  Timers& timers;
  nats::JetStream once;

 private:
  void persist_since(Instant start, const Attempt& attempt, nats::ApiAnswer answer);

  Patience patience_;
  std::vector<std::function<void()>> retries_;
  Timer next_retry_;
};

}  // namespace spillway::cluster::jetstore
