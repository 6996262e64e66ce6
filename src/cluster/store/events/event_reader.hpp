// Loads one stream's events from NATS. It serves one read at a time, which bounds the data in
// flight and lets reads of the same events share a cache. Owned by the realm's thread.
#pragma once

#include <deque>

#include "cluster/store/events/envelope.hpp"
#include "cluster/store/events/jetstream_stream.hpp"

namespace spillway::cluster::jetstore {

class EventReader {
 public:
  enum class Depth : std::uint8_t { whole, times_only };

  explicit EventReader(JetStreamStream& storage);

  // Loads in the order given until `bytes` is exceeded, and skips events that retention has
  // removed. It may call back at once.
  void load(std::vector<Sequence> wanted, std::size_t bytes, Callback<Page> callback,
            Depth depth = Depth::whole);
  // Reads within the stream's checked_range().
  void read(const Query& query, const Callback<Page>& callback, Depth depth = Depth::whole);

 private:
  struct Job {
    std::vector<Sequence> wanted;
    std::size_t room;
    Callback<Page> callback;
    Depth depth;
    std::uint64_t rewinds;  // the stream's count when the job was queued
    std::size_t next = 0;
    std::vector<Event> events;
    std::map<Sequence, Found> arrived;
    Sequence last_missing = 0;
    unsigned attempts = 0;
  };

  void work();
  void advance(Job& job);
  void ask_messages(Job& job);
  void ask_chunks(Job& job, Envelope envelope, const std::string& subject);
  void ask_why_missing(Job& job);
  void accept(Job& job, const Envelope& envelope);
  static void add(Job& job, Event event);
  static void skip(Job& job);
  void remember(const Event& event);
  void forget_if_rewound();
  void finish(Expected<Page> result);
  // Wraps the callback of a request that the first job waits for.
  template <class T, class Then>
  Callback<T> awaited(Then then);

  JetStreamStream& storage_;
  std::deque<Job> jobs_;
  bool waiting_ = false;
  bool working_ = false;
  std::map<Sequence, Event> recent_;
  std::deque<Sequence> recent_order_;
  std::size_t recent_bytes_ = 0;
  std::uint64_t rewinds_ = 0;  // the stream's count when recent_ was filled
  Timer pause_;
};

}  // namespace spillway::cluster::jetstore
