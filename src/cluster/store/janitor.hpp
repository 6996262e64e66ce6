// The part of one stream's retention that NATS's limits cannot do: ages by the events' own times,
// the bytes of large bodies, and the removal of bodies whose events are gone. It never purges,
// which nats-server 2.9.10 would replay as a purge of everything. It belongs to the realm's thread.
#pragma once

#include "cluster/store/reader.hpp"

namespace spillway::cluster::jetstore {

class Janitor {
 public:
  Janitor(Site& site, Reader& reader, Ledger& ledger)
      : site_(site), reader_(reader), ledger_(ledger) {}

  // Begins a round, unless one is under way. One that fails is made up for by the next.
  void sweep(Time now);
  bool is_busy() const { return busy_; }

 private:
  // The oldest body, and the event that it belongs to.
  struct Owned {
    std::uint64_t chunk = 0;
    Sequence event = 0;
    std::vector<std::uint64_t> chunks;
  };

  void trim_by_age(Time now);
  void look_at_bodies();
  void note_last_chunk(std::uint64_t chunk);
  void find_owner(std::uint64_t chunk, std::uint64_t bytes);
  void judge_oldest(std::uint64_t bytes);
  void trim(Sequence first, std::function<void()> then);
  void remove(std::vector<std::uint64_t> chunks);
  void stop() { busy_ = false; }
  // Ends the round on a failure, or when it has been long enough.
  template <class T, class Then>
  Answer<T> or_stop(Then then);

  Site& site_;
  Reader& reader_;
  Ledger& ledger_;
  bool busy_ = false;
  unsigned steps_ = 0;                      // of this round
  std::pair<Sequence, Time> oldest_event_;  // as last seen
  Owned oldest_body_;
  std::deque<std::pair<Instant, std::uint64_t>> sightings_;  // of the last chunk
  std::uint64_t last_old_chunk_ = 0;  // no append that is under way has one up to here
};

}  // namespace spillway::cluster::jetstore
