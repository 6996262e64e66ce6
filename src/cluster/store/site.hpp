// Where one stream is in NATS: a JetStream stream with a message for each event, and a side stream
// for large bodies. It makes them, keeps their limits, and knows what they hold. It belongs to the
// realm's thread.
#pragma once

#include "cluster/settings.hpp"
#include "cluster/store/caller.hpp"
#include "cluster/store/ledger.hpp"

namespace spillway::cluster::jetstore {

class Site {
 public:
  struct Surroundings {
    Bus& bus;
    Timers& timers;
    Ledger& ledger;
    std::string prefix;
    unsigned replicas;
  };

  // `on_growth` hears each higher last sequence, whoever appended.
  Site(const Surroundings& around, std::string stream, std::function<void(Sequence)> on_growth);

  const std::string& name() const { return name_; }
  const std::string& events() const { return events_; }
  const std::string& bodies() const { return bodies_; }
  // An event's subject has a part of its publication id, so that a search reads few events. `body`
  // names its chunks, if it has any.
  std::string event_subject(PublicationId publication, std::string_view body) const;
  std::string chunk_subject(PublicationId publication, std::string_view body) const;
  std::string event_subject_for(std::string_view chunk_subject) const;

  const StreamState& state() const { return ledger_.state().stream(name_); }
  Retention retention() const { return state().definition.value_or(Definition{}).retention; }
  std::size_t largest_chunk() const;
  std::size_t largest_inline_body() const;
  // Of an event's message, as NATS counts it.
  std::uint64_t average_size() const { return average_size_; }
  // What was last heard. Neither end ever goes back.
  Span known() const;
  // The name of the NATS server that was last heard to lead the events.
  const std::string& leader() const { return leader_; }
  std::uint64_t last_message() const { return messages_.last; }
  const std::optional<Trouble>& trouble() const { return trouble_; }

  // Answers once the log has caught up and both streams exist, and at once if that is so.
  void open(const Done& done);
  // From a question that is put after this call.
  void ask_held(const Answer<Span>& answer);
  // Brings NATS's limits in line with the retention.
  void adjust(const Done& done);
  // Repairs what was not heard: a note of growth, or an adjustment that another node left undone.
  void poll(bool may_adjust);
  // This node has stored the message with that sequence.
  void announce(std::uint64_t message);

  Caller caller;

 private:
  void ensure(const nats::StreamSpec& spec, std::function<void()> then);
  void ask();
  void learn(const Value& info);
  void reach(std::uint64_t message);
  Value limits() const;
  bool has_limits() const;

  Ledger& ledger_;
  const std::string name_;
  const std::string events_;
  const std::string bodies_;
  const std::string notes_;
  const unsigned replicas_;
  std::function<void(Sequence)> on_growth_;
  bool exists_ = false;
  std::optional<Trouble> trouble_;
  std::vector<Done> opening_;
  bool asking_ = false;
  std::vector<Answer<Span>> to_ask_;
  std::string leader_;
  Span messages_;
  std::uint64_t average_size_ = 1;
  Value config_;
  std::unique_ptr<Bus::Subscription> subscription_;
};

}  // namespace spillway::cluster::jetstore
