// A log's stream in JetStream. It belongs to the realm's thread. Each call is one attempt, and its
// answer is dropped if the object is destroyed first; a copy has calls of its own.
#pragma once

#include "cluster/log/format.hpp"
#include "cluster/nats/jetstream.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster::replicated {

class Stream {
 public:
  struct Extent {
    Sequence first, last;
  };
  struct Stored {
    Sequence sequence;
    std::string bytes;
  };
  template <class T>
  using Answer = std::function<void(Expected<T, Trouble>)>;
  // Empty if there is no such message.
  using Found = std::optional<Stored>;

  Stream(Bus& bus, Timers& timers, const Settings& settings, std::string_view realm,
         std::string_view name);
  Stream(const Stream& other);

  const std::string& name() const { return spec_.name; }
  // For the pieces of one batch, or one chunk.
  std::size_t room() const;

  // Creates the stream if need be.
  void look(Answer<Extent> answer);
  void append(const Message& message, Answer<Sequence> answer);
  void get(Sequence sequence, Answer<Found> answer);
  void get_manifest_from(Sequence sequence, Answer<Found> answer);
  // Whether it is gone.
  void remove(Sequence sequence, std::function<void(bool)> answer);
  // Each message as it is committed, at most once.
  std::unique_ptr<Bus::Subscription> follow(
      std::function<void(Sequence, std::string_view)> handler);

  void forget_calls() { jetstream_.forget_calls(); }

 private:
  void ask_for(const Value& request, Answer<Found> answer);

  Bus& bus_;
  Timers& timers_;
  std::string subjects_;  // their common start
  nats::StreamSpec spec_;
  nats::JetStream jetstream_{bus_, timers_};
};

}  // namespace spillway::cluster::replicated
