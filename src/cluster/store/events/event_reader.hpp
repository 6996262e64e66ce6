// Loads one stream's events from NATS. It has the requests of one read in flight at a time, which
// bounds that data and lets reads of the same events share a cache. The oldest read and the
// shortest take turns, so a long one neither delays a short one nor starves. Owned by the realm's
// thread.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "cluster/store/events/envelope.hpp"
#include "cluster/store/events/jetstream_stream.hpp"

namespace spillway::cluster::jetstore {

class EventReader {
 public:
  enum class Depth : std::uint8_t { whole, times_only };

  explicit EventReader(JetStreamStream& storage);

  // Loads in the order given until `bytes` is exceeded, and skips events that retention has
  // removed. An event that is damaged, or that NATS should have and has not, comes as corrupt. It
  // may call back at once.
  void load(std::vector<Sequence> wanted, std::size_t bytes, Callback<Page> callback,
            Depth depth = Depth::whole);
  // Reads within the stream's checked_range(), and ignores the query's filter.
  void read(const Query& query, const Callback<Page>& callback, Depth depth = Depth::whole);

 private:
  // An event whose chunks are being loaded.
  struct Assembly {
    Envelope envelope;
    std::string subject;
    std::size_t next_chunk = 0;
    std::string joined;
  };
  struct Job {
    std::uint64_t id;
    std::vector<Sequence> wanted;
    std::size_t room;
    Callback<Page> callback;
    Depth depth;
    std::uint64_t rewinds;  // the stream's count when the job was queued
    std::size_t next = 0;
    std::vector<Event> events;
    std::map<Sequence, Found> arrived;
    std::optional<Assembly> assembly;
    std::vector<Sequence> missing;
    unsigned attempts = 0;
  };

  void work();
  Job& next_job();
  // Returns false once the job is finished.
  bool advance(Job& job);
  bool conclude(Job& job);
  bool unwrap(Job& job, const nats::StoredMessage& message);
  void ask_messages(Job& job);
  void ask_chunks(Job& job);
  void ask_why_missing(Job& job, Sequence last_missing);
  void accept(Job& job, Event event);
  static void add(Job& job, Event event);
  void on_missing(Job& job);
  void remember(const Event& event);
  void forget_if_rewound();
  bool finish(Job& job, Expected<Page> result);
  // Wraps the callback of a request that a job waits for.
  template <class T, class Then>
  Callback<T> awaited(Then then);

  JetStreamStream& storage_;
  std::uint64_t jobs_made_ = 0;
  std::map<std::uint64_t, Job> jobs_;                          // by id
  std::set<std::pair<std::size_t, std::uint64_t>> by_length_;  // with the id
  bool is_turn_of_shortest_ = false;
  bool waiting_ = false;
  bool working_ = false;
  std::map<Sequence, Event> recent_;
  std::deque<Sequence> recent_order_;
  std::size_t recent_bytes_ = 0;
  std::set<Sequence> lost_;    // these stayed missing, so the next read does not wait for them
  std::uint64_t rewinds_ = 0;  // the stream's count when recent_ and lost_ were filled
  Timer pause_;
};

}  // namespace spillway::cluster::jetstore
