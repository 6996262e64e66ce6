// Loads one stream's events from NATS, one request after another, so that what is in flight is
// bounded and the readers of the same events share them. It belongs to the realm's thread.
#pragma once

#include <deque>

#include "cluster/store/envelope.hpp"
#include "cluster/store/site.hpp"

namespace spillway::cluster::jetstore {

class Reader {
 public:
  enum class Depth : std::uint8_t { whole, times_only };

  explicit Reader(Site& site);

  // In the order given, until `bytes` is passed, and without those that retention has taken. It may
  // answer at once.
  void load(std::vector<Sequence> wanted, std::size_t bytes, Answer<Page> answer,
            Depth depth = Depth::whole);
  // Of what is known to be held.
  void read(const Query& query, const Answer<Page>& answer, Depth depth = Depth::whole);

 private:
  struct Job {
    std::vector<Sequence> wanted;
    std::size_t room;
    Answer<Page> answer;
    Depth depth;
    std::size_t next = 0;
    std::vector<Event> events;
    std::map<Sequence, Found> arrived;
    Sequence last_missing = 0;
    unsigned attempts = 0;
  };

  void work();
  void advance(Job& job);
  void ask_messages(Job& job);
  void ask_chunks(Job& job, Envelope envelope);
  void ask_why_missing(Job& job);
  void accept(Job& job, const Envelope& envelope);
  static void add(Job& job, Event event);
  static void skip(Job& job);
  void remember(const Event& event);
  void finish(Expected<Page> result);
  // The answer to a request that the first job waits for.
  template <class T, class Then>
  Answer<T> awaited(Then then);

  Site& site_;
  std::deque<Job> jobs_;
  bool waiting_ = false;
  bool working_ = false;
  std::map<Sequence, Event> recent_;
  std::deque<Sequence> recent_order_;
  std::size_t recent_bytes_ = 0;
  Timer pause_;
};

}  // namespace spillway::cluster::jetstore
