// The storage of one Spillway stream in NATS: a JetStream stream with one message for each event,
// and a second with the chunks of large bodies. This creates both, sets their limits, and tracks
// the retained range. Owned by the realm's thread.
#pragma once

#include "cluster/settings.hpp"
#include "cluster/store/events/rewind_detector.hpp"
#include "cluster/store/index/index_format.hpp"
#include "cluster/store/retrying_requester.hpp"
#include "cluster/store/state/store_state_machine.hpp"
#include "cluster/store/storage_reserve.hpp"

namespace spillway::cluster::jetstore {

class JetStreamStream {
 public:
  struct Dependencies {
    Bus& bus;
    Timers& timers;
    StoreStateMachine& state_machine;
    StorageReserve& reserve;
    std::string prefix;
    unsigned replicas;
    std::size_t nats_streams;
    IndexShape index_shape;
  };
  // The topics of stored events, each after its JetStream sequence.
  using Topics = std::vector<std::pair<std::uint64_t, std::string_view>>;

  // Any of them may be empty.
  struct Observers {
    std::function<void(Sequence last)> on_growth;  // for appends by any node
    std::function<void(Sequence kept)> on_rewind;
    std::function<void(const Failure&)> on_damage;
    std::function<void(Sequence, std::string_view topic)>
        on_topic;  // for most appends, by any node
  };

  JetStreamStream(const Dependencies& deps, std::string stream, Observers observers);

  const std::string& name() const { return name_; }
  const std::string& events() const { return events_; }
  const std::string& bodies() const { return bodies_; }
  // An event's subject includes part of its publication id, so that a search reads few events.
  // `body` names the event's chunks, if it has any.
  std::string event_subject(PublicationId publication, std::string_view body) const;
  std::string chunk_subject(PublicationId publication, std::string_view body) const;
  std::string event_subject_for(std::string_view chunk_subject) const;

  const StreamState& state() const { return state_machine_.state().stream(name_); }
  std::uint64_t format() const { return state_machine_.state().format; }
  Retention retention() const { return state().definition.value_or(StreamDefinition{}).retention; }
  std::size_t max_chunk_size() const;
  std::size_t max_inline_body() const;
  // The average size of an event's message, as NATS counts it.
  std::uint64_t average_size() const { return average_size_; }
  // The retained range as last seen. Neither end decreases, except in a rewind.
  SequenceRange known_range() const { return span_to(messages_.last); }
  // The part of known_range() in which a rewind will be detected. Readers may see only this part.
  SequenceRange checked_range() const { return span_to(last_checked_); }
  // How many rewinds were detected, and the last event that survived the latest one.
  std::uint64_t rewinds() const { return rewinds_; }
  Sequence kept() const { return kept_; }
  Failure rewound() const;
  // Whether both streams have been seen on this connection, as NATS may restart without them.
  bool is_present() const;
  std::uint64_t last_message() const { return messages_.last; }
  const std::optional<ClusterError>& error() const { return error_; }

  // Calls back once the log has caught up and both streams exist, or at once if that is so.
  void open(const Done& done);
  // Gets the retained range, with a request that is sent after this call.
  void query_retained(const Callback<SequenceRange>& callback);
  // Updates NATS's limits to match the stream's retention.
  void adjust(const Done& done);
  // Catches up on a lost growth notice, a missing stream, or limits that another node failed to
  // apply.
  void poll(bool may_adjust);
  // Notifies every node that this node has stored the message with that JetStream sequence.
  void publish_growth(std::uint64_t message, Topics topics);

  RetryingRequester requester;
  StorageReserve& reserve;

 private:
  nats::StreamSpec spec_of(const std::string& stream, std::string purpose) const;
  void ensure(const nats::StreamSpec& spec, std::function<void()> then);
  SequenceRange span_to(std::uint64_t message) const;
  void ask();
  void on_report(const RewindDetector::Report& report);
  void rewind(std::uint64_t message);
  void finish_queries(const Expected<SequenceRange>& retained);
  void check_bodies_exist();
  void on_missing(const std::string& stream);
  void update_limits(bool may_release, const Done& done);
  void update_from_info(const Value& info);
  void on_notice(std::string_view notice);
  void on_stored(std::uint64_t message, const Topics& topics);
  void advance_to(std::uint64_t message);
  Value limits() const;
  bool has_limits() const;

  StoreStateMachine& state_machine_;
  const std::string name_;
  const std::string events_;
  const std::string bodies_;
  const std::string growth_subject_;
  const unsigned replicas_;
  const std::size_t nats_streams_;
  const Observers observers_;
  RewindDetector rewind_detector_{requester, events_};
  bool exists_ = false;
  // The bus's connections() when each was last seen.
  std::uint64_t events_seen_on_ = 0;
  std::uint64_t bodies_seen_on_ = 0;
  bool needs_max_bytes_ = false;  // the account requires it
  std::optional<ClusterError> error_;
  std::vector<Done> opening_;
  bool querying_ = false;
  std::vector<Callback<SequenceRange>> waiting_queries_;
  std::vector<Callback<SequenceRange>> running_queries_;
  bool checking_bodies_ = false;
  SequenceRange messages_;
  std::uint64_t last_checked_ = 0;  // a JetStream sequence
  std::uint64_t rewinds_ = 0;
  Sequence kept_ = 0;
  // Their values at the last check.
  std::uint64_t rewinds_in_log_ = 0;
  Sequence offset_ = 0;
  std::uint64_t average_size_ = 1;
  Value config_;
  std::unique_ptr<Bus::Subscription> subscription_;
};

}  // namespace spillway::cluster::jetstore
