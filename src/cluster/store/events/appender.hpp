// Appends events to one stream, in order. All waiting events are sent as one batch, and the next
// batch follows when each has a result. An append that got no reply is in doubt, and is looked up
// before any retry, so no event is stored twice or after a later one. Owned by the realm's thread.
#pragma once

#include <deque>

#include "cluster/store/events/envelope.hpp"
#include "cluster/store/events/jetstream_stream.hpp"

namespace spillway::cluster::jetstore {

class Appender {
 public:
  explicit Appender(JetStreamStream& storage);

  void append(const Event& event, const AppendConditions& conditions,
              Callback<AppendResult> callback);
  // Calls back once all earlier appends have a result, or at once if they have. It fails if their
  // batch failed as a whole.
  void after_appends(Done done);

 private:
  struct Item {
    Envelope envelope;
    std::string name;  // unique to this append
    std::optional<std::string> key;
    std::optional<Sequence> expected_last;
    std::function<bool()> lease_check;
    Callback<AppendResult> callback;
    std::vector<std::uint64_t> chunks;  // their sequences; zero if not yet stored
    std::size_t chunk_size = 0;
    bool in_doubt = false;
    bool was_in_doubt = false;
    std::optional<std::uint64_t> conflict;  // the last sequence that NATS reported, until verified
    unsigned times_id_was_taken = 0;
    unsigned used_ids = 0;
    std::optional<Expected<AppendResult>> result;

    // The Nats-Msg-Id, by which NATS detects duplicates.
    std::string id() const;
    bool is_stored() const;
  };

  void begin_batch();
  void claim_space();
  // Each step sends requests, and the last reply starts the next step.
  void step();
  bool look_up_in_doubt();
  bool check_conflicts();
  void upload(Item& item);
  void send(Item& item);
  void on_store_result(Item& item, const nats::ApiResult& result);
  void on_id_taken(Item& item);
  void identify_duplicate(Item& item, std::uint64_t message);
  void complete(Item& item, AppendResult::Outcome outcome, std::uint64_t message);
  void on_reply();
  void fail_overtaken();
  void fail_fenced();
  void fail_all(const Failure& failure);
  void publish_growth(const std::vector<Item>& batch);
  void end_batch(const Expected<std::monostate>& how);

  JetStreamStream& storage_;
  const std::string name_;
  std::uint64_t accepted_ = 0;
  std::uint64_t settled_ = 0;
  std::deque<Item> waiting_;
  std::vector<Item> batch_;
  std::deque<std::pair<std::uint64_t, Done>> watchers_;
  Instant began_;
  std::uint64_t last_before_batch_ = 0;  // a JetStream sequence
  std::uint64_t rewinds_before_batch_ = 0;
  std::uint64_t connections_before_batch_ = 0;
  std::size_t pending_replies_ = 0;
  std::optional<Failure> retryable_failure_;  // a retryable failure in this step
  RetryDeadline retry_deadline_;
  Timer next_batch_;
  Timer next_step_;
};

}  // namespace spillway::cluster::jetstore
