// Enforces the parts of a stream's retention that NATS's limits cannot: age by the events' own
// times, the bytes of chunked bodies, and deleting chunks whose events are gone. It never purges,
// since nats-server 2.9.10 can replay a purge as a purge of everything. Owned by the realm's
// thread.
#pragma once

#include "cluster/store/events/event_reader.hpp"

namespace spillway::cluster::jetstore {

class RetentionSweeper {
 public:
  RetentionSweeper(JetStreamStream& storage, EventReader& reader, StoreStateMachine& state_machine)
      : storage_(storage), reader_(reader), state_machine_(state_machine) {}

  // Starts a sweep, unless one is running. A failed sweep leaves its work to the next.
  void sweep(Time now);
  bool is_busy() const { return busy_; }

 private:
  // A chunked body, and the event that it belongs to.
  struct ChunkedBody {
    std::uint64_t chunk = 0;
    Sequence event = 0;
    std::vector<std::uint64_t> chunks;
  };

  void reset_caches();
  void trim_by_age(Time now);
  void sweep_bodies();
  void note_last_chunk(std::uint64_t chunk);
  void find_owner(std::uint64_t chunk, std::uint64_t bytes);
  void check_oldest_body(std::uint64_t bytes);
  void trim(Sequence first, std::function<void()> then);
  void remove(std::vector<std::uint64_t> chunks);
  void stop() { busy_ = false; }
  // Wraps a callback so that the sweep ends on a failure, or after too many steps.
  template <class T, class Then>
  Callback<T> or_stop(Then then);

  JetStreamStream& storage_;
  EventReader& reader_;
  StoreStateMachine& state_machine_;
  bool busy_ = false;
  std::uint64_t rewinds_ = 0;               // the stream's count when this sweep began
  unsigned steps_ = 0;                      // in this sweep
  std::pair<Sequence, Time> oldest_event_;  // as last seen
  ChunkedBody oldest_body_;
  std::deque<std::pair<Instant, std::uint64_t>> chunk_history_;  // when first seen
  std::uint64_t last_chunk_ = 0;
  std::uint64_t last_old_chunk_ = 0;  // no append in flight has a chunk up to this sequence
};

}  // namespace spillway::cluster::jetstore
