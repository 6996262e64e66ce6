// What passes between the realm's thread and the threads that talk to NATS. Any thread may use it,
// and its lock is never held across I/O on a socket.
#pragma once

#include <nats/nats.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <variant>

#include "cluster/bus.hpp"
#include "policy/descriptor.hpp"

namespace spillway::cluster::nats {

using SubscriptionNumber = std::uint64_t;

struct Order {
  enum class Kind : std::uint8_t { publish, subscribe, unsubscribe };

  Kind kind = Kind::publish;
  SubscriptionNumber subscription = 0;
  std::string subject, reply, data;
  Headers headers;

  std::size_t weight() const { return sizeof(Order) + subject.size() + data.size(); }
};

struct Delivery {
  SubscriptionNumber subscription;
  std::unique_ptr<natsMsg, void (*)(natsMsg*)> message;
};
struct Connected {
  std::size_t max_payload;
};
struct Denied {
  std::string text;  // the server's, with the subject in quotes
};
// A Trouble says that there is no connection.
using News = std::variant<Delivery, Connected, Denied, Trouble>;

class Mailbox {
 public:
  // In each direction.
  static constexpr std::size_t kMostBytes = std::size_t{256} << 20;

  // `on_news` is called once for each batch, until close().
  explicit Mailbox(std::function<void()> on_news);

  // For the realm's thread.
  bool send(Order order);  // whether it was taken
  void subscribe(SubscriptionNumber number, const std::string& subject);
  void unsubscribe(SubscriptionNumber number);
  void take_news(std::deque<News>& into);
  void wait_for_news(Duration longest);
  void close();

  // For the other threads.
  void tell(News news);
  void connected(std::size_t max_payload);  // orders every subscription anew
  void disconnected(Trouble trouble);
  // About as many bytes as that, and none only if there are none.
  std::vector<Order> take_orders(std::size_t bytes);
  // An eventfd that is readable while there are orders.
  int doorbell() const { return doorbell_.get(); }
  void ring() const;

 private:
  void push(Order order);

  const Descriptor doorbell_;
  std::mutex mutex_;
  std::condition_variable told_;
  std::function<void()> on_news_;
  bool connected_ = false;
  std::map<SubscriptionNumber, std::string> subjects_;
  std::deque<Order> orders_;
  std::size_t order_bytes_ = 0;
  bool dropping_orders_ = false;
  std::vector<News> news_;
  std::size_t news_bytes_ = 0;
};

}  // namespace spillway::cluster::nats
