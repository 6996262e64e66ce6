// The JetStream stream that holds one log. Owned by the realm's thread. Each call is a single
// attempt, and its callback is dropped if the object is destroyed first. A copy does not share
// pending calls with the original.
#pragma once

#include "cluster/log/format.hpp"
#include "cluster/nats/jetstream.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster::replicated {

class LogStream {
 public:
  struct Bounds {
    Sequence first, last;
  };

  template <class T>
  using Callback = std::function<void(Expected<T, ClusterError>)>;

  LogStream(Bus& bus, Timers& timers, const Settings& settings, std::string_view realm,
            std::string_view name);
  LogStream(const LogStream& other);

  const std::string& name() const { return spec_.name; }
  // The limit for the pieces of one batch, or for one snapshot chunk.
  std::size_t max_data_size() const;

  // Creates the stream if it does not exist.
  void get_bounds(Callback<Bounds> callback);
  void append(const Message& message, Callback<Sequence> callback,
              Urgency urgency = Urgency::normal);
  void get(Sequence sequence, Callback<nats::Found> callback);
  void get_manifest_from(Sequence sequence, Callback<nats::Found> callback);
  // The callback receives whether the message is gone.
  void remove(Sequence sequence, std::function<void(bool)> callback);
  // Delivers each message as it is committed, at most once.
  std::unique_ptr<Bus::Subscription> follow(
      std::function<void(Sequence, std::string_view)> handler);

  void cancel_calls() { jetstream_.cancel_calls(); }

 private:
  void get_message(const Value& request, Callback<nats::Found> callback);

  Bus& bus_;
  Timers& timers_;
  std::string subjects_;  // the prefix of the stream's subjects
  nats::StreamSpec spec_;
  nats::JetStream jetstream_{bus_, timers_};
};

}  // namespace spillway::cluster::replicated
