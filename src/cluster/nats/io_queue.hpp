// The queues between the realm's thread and the NATS threads: commands go out, and events come in.
// Any thread may use it, and its lock is never held during socket I/O.
#pragma once

#include <nats/nats.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <variant>

#include "base/descriptor.hpp"
#include "cluster/bus.hpp"

namespace spillway::cluster::nats {

using SubscriptionNumber = std::uint64_t;

struct Command {
  enum class Kind : std::uint8_t { publish, subscribe, unsubscribe };

  Kind kind = Kind::publish;
  SubscriptionNumber subscription = 0;
  std::string subject, reply, data;
  Headers headers;
  Urgency urgency = Urgency::normal;

  std::size_t weight() const { return sizeof(Command) + subject.size() + data.size(); }
};

struct Delivery {
  SubscriptionNumber subscription;
  std::unique_ptr<natsMsg, void (*)(natsMsg*)> message;
};
struct Connected {
  std::size_t max_payload;
};
struct Denied {
  std::string text;  // the server's message, with the subject in quotes
};
// A ClusterError means that the bus is disconnected.
using BusEvent = std::variant<Delivery, Connected, Denied, ClusterError>;

class IoQueue {
 public:
  // The limit for each direction.
  static constexpr std::size_t kMaxBytes = std::size_t{256} << 20;

  // `on_events` is called whenever the event queue stops being empty, until close().
  explicit IoQueue(std::function<void()> on_events);

  // For the realm's thread.
  // Returns false if the command was dropped. `disconnections` is how many the caller has handled,
  // so that a command for one connection never goes to the next, whose server may have restarted.
  bool send(Command command, std::uint64_t disconnections);
  void subscribe(SubscriptionNumber number, const std::string& subject);
  void unsubscribe(SubscriptionNumber number);
  void take_events(std::deque<BusEvent>& into);
  void wait_for_events(Duration timeout);
  void close();

  // For the NATS threads.
  void push_event(BusEvent event);
  void connected(std::size_t max_payload);  // queues every subscription again
  void disconnected(ClusterError error);
  // Takes about `bytes` of commands, and at least one if any is queued.
  std::vector<Command> take_commands(std::size_t bytes);
  // An eventfd that is readable while commands are queued.
  int wake_fd() const { return wake_fd_.get(); }
  void wake() const;

 private:
  void push(Command command);

  const Descriptor wake_fd_;
  std::mutex mutex_;
  std::condition_variable has_events_;
  std::function<void()> on_events_;
  bool connected_ = false;
  std::uint64_t disconnections_ = 0;
  std::map<SubscriptionNumber, std::string> subjects_;
  std::deque<Command> commands_;
  std::size_t command_bytes_ = 0;
  bool dropping_commands_ = false;
  std::vector<BusEvent> events_;
  std::size_t event_bytes_ = 0;
};

}  // namespace spillway::cluster::nats
