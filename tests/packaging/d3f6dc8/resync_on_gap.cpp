// A subscriber that keeps a replica from a stream of changes. It would rather miss changes than
// fall far behind, so it asks for drop_oldest, and fetches a snapshot when told of a gap.
#include <iostream>
#include <latch>
#include <mutex>
#include <spillway/router.hpp>

namespace {

// A total, and the number of changes that made it.
struct Account {
  int version = 0;
  int total = 0;

  bool operator==(const Account&) const = default;
};

class Source {
 public:
  explicit Source(spillway::Router& router) : client_(router.connect()) {
    client_.register_procedure("account.snapshot", [this](const spillway::Invocation& call) {
      const Account now = account();
      call.reply({now.version, now.total});
    });
  }

  void deposit(int amount) {
    const std::lock_guard lock(mutex_);
    account_.total += amount;
    client_.publish("account.changed", {++account_.version, amount});
  }

  Account account() const {
    const std::lock_guard lock(mutex_);
    return account_;
  }

  // Returns once the router has every change.
  void flush() { client_.call("wamp.session.count"); }

 private:
  mutable std::mutex mutex_;
  Account account_;
  spillway::Client client_;  // last, so that its handlers end before what they use
};

}  // namespace

int main() try {
  spillway::Router router;
  Source source(router);

  Account replica;
  std::latch busy(1);
  spillway::Client subscriber =
      router.connect({.slow_client = spillway::SlowClientPolicy{
                          .policy = spillway::Policy::drop_oldest, .max_events = 100}});
  subscriber.on_gap([&](const spillway::Gap& gap) {
    std::cout << "missed " << gap.dropped.value_or(0) << " events of " << gap.topic << '\n';
    const spillway::Result snapshot = subscriber.call("account.snapshot");
    replica = {.version = snapshot.args.at(0), .total = snapshot.args.at(1)};
  });
  subscriber.subscribe("account.changed", [&](const spillway::Event& event) {
    busy.wait();  // stands for work that takes too long
    const int version = event.args().at(0);
    if (version <= replica.version) return;  // the snapshot has it already
    replica = {.version = version, .total = replica.total + event.args().at(1).get<int>()};
  });

  for (int amount = 1; amount <= 5000; ++amount) source.deposit(amount);
  source.flush();
  busy.count_down();

  // A reply comes behind the events that were queued before it.
  subscriber.call("wamp.session.count");
  const bool matches = replica == source.account();
  std::cout << "the replica " << (matches ? "matches" : "differs from") << " the source\n";
  return matches ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
