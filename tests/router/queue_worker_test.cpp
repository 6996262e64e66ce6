#include <doctest/doctest.h>

#include <limits>
#include <spillway/queue.hpp>
#include <spillway/router.hpp>
#include <utility>

#include "support/blocking.hpp"
#include "support/scratch_directory.hpp"
#include "support/waiting.hpp"

namespace spillway::test {
namespace {

struct QueueRig {
  QueueRig() { restart(); }

  void restart() {
    router.reset();
    router.emplace(RouterOptions{
        .config = "[[realm]]\n[[realm.stream]]\nname = 's'\ntopic = 't.'\nmatch = 'prefix'",
        .listen = {url},
        .data_dir = scratch.path() / "data",
        .threads = 2});
    admin.emplace(router->connect());
  }
  void append(std::initializer_list<const char*> topics) {
    for (const char* topic : topics) Streams(admin.value()).append(topic);
  }
  Queue queue() { return {admin.value(), "s", "q"}; }
  // Waits for the queue to exist, with that many dead letters. Each try waits for the router.
  void wait_for_queue(std::uint64_t dead) {
    for (const auto deadline = wait_deadline(); std::chrono::steady_clock::now() < deadline;) {
      const std::vector<QueueStats> queues = Streams(admin.value()).list().at(0).queues;
      if (!queues.empty() && queues[0].dead == dead) return;
    }
    FAIL("the queue never got there");
  }
  // Its deliveries are left to the test.
  QueueWorkerOptions options() {
    return {.stream = "s",
            .queue = "q",
            .retry_delay = {},
            .on_delivery = deliveries.sink(),
            .on_error =
                [this](const std::exception_ptr& error) {
                  errors.add(error_of([&] { std::rethrow_exception(error); }));
                },
            .first_pause = std::chrono::milliseconds{1},
            .longest_pause = std::chrono::milliseconds{20}};
  }
  Delivery delivery(std::size_t number) const { return deliveries.wait_for(number)[number - 1]; }

  ScratchDirectory scratch;
  std::string url = "unix://" + (scratch.path() / "socket").string();
  std::optional<Router> router;
  std::optional<Client> admin;
  Collector<Delivery> deliveries;
  Collector<std::string> errors;
};

TEST_CASE_FIXTURE(QueueRig, "a worker gets its filter's events, and answers from any thread") {
  append({"t.a", "t.a", "t.b", "t.a"});
  QueueWorkerOptions filtered = options();
  filtered.topic = "t.a";
  filtered.after = 1;
  filtered.max_in_flight = 1;
  const QueueWorker worker(
      [this](ClientOptions client) { return router.value().connect(std::move(client)); }, filtered);
  CHECK(delivery(1).event().sequence == 2);
  delivery(1).touch().get();
  CHECK(queue().stats().in_flight == 1);
  delivery(1).ack().get();
  delivery(1).retry().get();  // only the first answer counts

  CHECK((delivery(2).event().sequence == 4 && delivery(2).attempt() == 1));
  CHECK(error_of([&] { delivery(1).touch().get(); }) == "spillway.error.delivery_expired");
  CHECK(errors.first() == "spillway.error.delivery_expired");
  delivery(2).retry();
  CHECK((delivery(3).event().sequence == 4 && delivery(3).attempt() == 2));
  CHECK(Streams(delivery(3).client()).list().at(0).queues.at(0).queue == "q");
}

TEST_CASE_FIXTURE(QueueRig, "an event whose handler throws or drops it ends as a dead letter") {
  append({"t.throws", "t.drops"});
  QueueWorkerOptions failing = options();
  failing.max_attempts = 2;
  failing.on_delivery = [](const Delivery& given) {
    if (given.event().topic == "t.throws") throw Error("app.error.broken");
  };
  QueueWorker worker(url, failing);
  wait_for_queue(2);
  CHECK(errors.wait_for(2) == std::vector<std::string>(2, "app.error.broken"));
  const DeadLetter letter = queue().dead_letters(1).at(0);
  CHECK((letter.event.topic == "t.drops" && letter.attempts == 2));

  worker = QueueWorker(url, options());
  CHECK(queue().discard(1));
  CHECK_FALSE(queue().requeue(1));
  CHECK(queue().requeue(2));
  CHECK(delivery(1).event().sequence == 2);
}

TEST_CASE_FIXTURE(QueueRig, "a worker joins again after a restart, and gets what is unfinished") {
  append({"t.a", "t.b"});
  const QueueWorker worker(url, options());
  delivery(1).ack().get();
  delivery(2);
  restart();
  CHECK(delivery(3).event().sequence == 2);
  CHECK(error_of([&] { delivery(2).ack().get(); }) == "spillway.error.session_ended");
}

TEST_CASE_FIXTURE(QueueRig, "stopping lets the running handler finish, and makes no dead letter") {
  append({"t.a", "t.b", "t.c"});
  Latch latch;
  QueueWorkerOptions slow = options();
  slow.max_attempts = 1;
  slow.on_delivery = [&](const Delivery& given) {
    latch.pass();
    given.ack();
  };
  QueueWorker worker(url, slow);
  latch.wait_for_arrival();
  auto stopped = run_until_blocked([&] { worker.stop(); });
  latch.open();
  stopped.get();
  const QueueStats stats = queue().stats();
  CHECK((stats.pending == 2 && stats.in_flight == 0 && stats.dead == 0));
}

TEST_CASE_FIXTURE(QueueRig, "a worker does not bring a deleted queue back") {
  append({"t.a"});
  Collector<bool> ended;  // by the worker's thread, as it exits
  const QueueWorker worker(
      [&](ClientOptions client) {
        thread_local const std::shared_ptr<void> at_exit(nullptr, [&](void*) { ended.add(true); });
        return router.value().connect(std::move(client));
      },
      options());
  delivery(1).ack().get();
  CHECK(queue().remove());
  CHECK(errors.first() == "spillway.error.no_such_queue");
  ended.first();
  CHECK(error_of([&] { queue().stats(); }) == "spillway.error.no_such_queue");
}

TEST_CASE_FIXTURE(QueueRig, "nor does a worker that was away when its queue was deleted") {
  append({"t.a"});
  Latch away;
  bool is_first = true;
  const QueueWorker worker(
      [&](ClientOptions client) {
        if (!std::exchange(is_first, false)) away.pass();
        return router.value().connect(std::move(client));
      },
      options());
  delivery(1).ack().get();
  restart();
  away.wait_for_arrival();
  CHECK(queue().remove());
  away.open();
  CHECK(errors.wait_for(2)[1] == "spillway.error.no_such_queue");
  CHECK(error_of([&] { queue().stats(); }) == "spillway.error.no_such_queue");
}

TEST_CASE_FIXTURE(QueueRig, "a dead letter that the session cannot be sent hides no other") {
  Streams(admin.value()).append("t.infinite", std::numeric_limits<double>::infinity());
  append({"t.last"});
  QueueWorkerOptions dropping = options();
  dropping.max_attempts = 1;
  dropping.on_delivery = [](const Delivery& /*given*/) {};
  const QueueWorker worker(url, dropping);
  wait_for_queue(2);

  Client json = router.value().connect({.serializer = Serializer::json});
  const DeadLetter first = Queue(json, "s", "q").dead_letters().at(0);
  CHECK((first.unrepresentable && first.event.sequence == 1));
  CHECK(Queue(json, "s", "q").dead_letters(1).at(0).event.topic == "t.last");
}

TEST_CASE_FIXTURE(QueueRig, "a queue can start with the new events") {
  append({"t.old"});
  QueueWorkerOptions from_now = options();
  from_now.only_new = true;
  const QueueWorker worker(url, from_now);
  wait_for_queue(0);
  append({"t.new"});
  CHECK(delivery(1).event().topic == "t.new");
}

}  // namespace
}  // namespace spillway::test
