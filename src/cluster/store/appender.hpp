// Appends to one stream, in order. All that waits is sent as one wave, and the next wave follows
// when that is settled. An event whose fate is unknown is looked for before anything is sent
// again, so none is stored twice, or behind a later one. It belongs to the realm's thread.
#pragma once

#include <deque>

#include "cluster/store/envelope.hpp"
#include "cluster/store/site.hpp"

namespace spillway::cluster::jetstore {

class Appender {
 public:
  explicit Appender(Site& site);

  void append(const Event& event, const Conditions& conditions, Answer<Appended> answer);
  // Once all earlier appends are settled, and at once if they are. It fails if they ran out of
  // patience.
  void after_appends(Done done);

 private:
  struct Item {
    Envelope envelope;
    std::string name;  // that nothing else has
    std::optional<std::string> key;
    std::optional<Sequence> expected_last;
    std::function<bool()> tenure;
    Answer<Appended> answer;
    std::vector<std::uint64_t> chunks;  // zero where one is not yet stored
    std::size_t chunk_size = 0;
    bool doubtful = false;
    bool was_doubtful = false;
    unsigned times_id_was_taken = 0;
    unsigned spoilt_ids = 0;
    std::optional<Expected<Appended>> result;

    // By which NATS knows a repeat.
    std::string id() const;
    bool is_stored() const;
  };

  void begin_wave();
  // Each step makes requests, and the last answer leads to the next step.
  void step();
  bool settle_doubts();
  void upload(Item& item);
  void send(Item& item);
  void hear(Item& item, const nats::ApiResult& result);
  void on_id_taken(Item& item);
  void recognise(Item& item, std::uint64_t message);
  void conclude(Item& item, Appended::Outcome outcome, std::uint64_t message);
  void on_answer();
  void fail_overtaken();
  void fail_fenced();
  void fail_all(const Failure& failure);
  void end_wave(const Expected<std::monostate>& how);

  Site& site_;
  const std::string name_;
  std::uint64_t accepted_ = 0;
  std::uint64_t settled_ = 0;
  std::deque<Item> waiting_;
  std::vector<Item> wave_;
  std::deque<std::pair<std::uint64_t, Done>> watchers_;
  Instant began_;
  std::uint64_t last_before_wave_ = 0;  // a message
  std::size_t unanswered_ = 0;
  std::optional<Failure> setback_;  // of this step
  Patience patience_;
  Timer next_wave_;
  Timer next_step_;
};

}  // namespace spillway::cluster::jetstore
