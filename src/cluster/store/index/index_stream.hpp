// The JetStream stream that holds the records of one index, each under a subject of its own. Every
// request is a single attempt, since whatever is in the index can be had from the events. Owned by
// the realm's thread.
#pragma once

#include "cluster/store/events/jetstream_stream.hpp"

namespace spillway::cluster::jetstore {

// Makes `count` requests, each with `ask(i, done)`, and calls back after the last reply.
void ask_all(std::size_t count, const std::function<void(std::size_t, Done)>& ask, Done done);

class IndexStream {
 public:
  struct Record {
    Sequence last = 0;  // of the events that it is about
    std::string body;

    auto fields() { return std::tie(last, body); }
  };
  // Nullopt if there is no such record, or it is damaged.
  using FoundRecord = std::optional<Record>;

  IndexStream(const JetStreamStream::Dependencies& deps, const std::string& stream);

  std::size_t max_body() const;

  void create(const Done& done);
  // After a failure, this fails at once for a few seconds, so that reads do not wait for the
  // stream's election.
  void get(const std::string& name, const Callback<FoundRecord>& callback);
  // A body above max_body() is stored as empty. It fails if NATS is short of space.
  void put(const std::string& name, Record record, const Done& done);
  // Deletes a number of the oldest records, if they are about no event in `retained`. The result is
  // the `last` of the oldest that stays, zero if more may be due, or nullopt if none is left.
  void expire(SequenceRange retained, const Callback<std::optional<Sequence>>& callback);

 private:
  void ask(const Value& query, const Callback<FoundRecord>& callback);
  void expire_among(SequenceRange messages, SequenceRange retained,
                    const Callback<std::optional<Sequence>>& callback);

  Bus& bus_;
  Timers& timers_;
  StorageReserve& reserve_;
  const nats::StreamSpec spec_;
  nats::JetStream jetstream_;
  Instant silent_until_;
};

}  // namespace spillway::cluster::jetstore
