// One of any number of order workers. It keeps no state, so it may be killed at any moment.
//
//   order_worker [URL [PAYMENT_TIMEOUT_MS]]
#include <chrono>
#include <csignal>
#include <iostream>
#include <spillway/queue.hpp>
#include <spillway/schedules.hpp>
#include <spillway/streams.hpp>
#include <string>

namespace {

using spillway::Client;
using spillway::StoredEvent;

// An order's topics are shop.order.ID.placed, .paid, .overdue and .decided.
std::string topic_of(const StoredEvent& event, const std::string& step) {
  return event.topic.substr(0, event.topic.rfind('.') + 1) + step;
}

// A payment and its timeout may race, on two workers. The key lets only the first through.
void decide(Client& client, const StoredEvent& event, const std::string& outcome) {
  const std::string decided = topic_of(event, "decided");
  spillway::Streams(client).append(decided, {event.args.at(0), outcome}, {}, {.key = decided});
}

void start_timer(Client& client, const StoredEvent& placed, std::chrono::milliseconds timeout) {
  const std::string overdue = topic_of(placed, "overdue");
  spillway::Schedules(client).publish_at(placed.time + timeout, overdue, placed.args, {},
                                         {.key = overdue});
}

void ship(Client& client, const StoredEvent& paid) {
  decide(client, paid, "shipped");
  spillway::Schedules(client).cancel(topic_of(paid, "overdue"));
}

void cancel_unless_paid(Client& client, const StoredEvent& overdue) {
  // The payment may be stored, and still wait for a worker.
  if (spillway::Streams(client).read("orders", {.topic = topic_of(overdue, "paid")}).empty()) {
    decide(client, overdue, "cancelled");
  }
}

// Each step has a queue of its own. An event may come twice, so each `handle` is safe to repeat.
// If it throws, the event comes again.
template <class Handle>
spillway::QueueWorker work_on(const std::string& url, const std::string& step, Handle handle) {
  return {url,
          {.stream = "orders",
           .queue = step,
           .topic = "shop.order.." + step,
           .match = spillway::Match::wildcard,
           .on_delivery = [handle](const spillway::Delivery& delivery) {
             handle(delivery.client(), delivery.event());
             delivery.ack();
           }}};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string url = argc > 1 ? argv[1] : "ws://127.0.0.1:8080";
  const std::chrono::milliseconds timeout{argc > 2 ? std::stoi(argv[2]) : 5000};

  // Before any thread starts, so that only sigwait() gets them.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGINT);
  sigaddset(&stops, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);

  const auto timers = work_on(url, "placed", [timeout](Client& client, const StoredEvent& placed) {
    start_timer(client, placed, timeout);
  });
  const auto shipping = work_on(url, "paid", ship);
  const auto cancelling = work_on(url, "overdue", cancel_unless_paid);

  int received = 0;
  sigwait(&stops, &received);
} catch (const std::exception& error) {
  std::cerr << "usage: order_worker [URL [PAYMENT_TIMEOUT_MS]]: " << error.what() << '\n';
  return 2;
}
