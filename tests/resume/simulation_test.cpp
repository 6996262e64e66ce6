// Cuts, half-opens, replaces, restarts and expires at random. ResumingClient checks the history.
#include "resume/rig.hpp"
#include "support/resuming_client.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;

struct SimulationTotals {
  std::size_t delivered = 0;
  std::size_t repeats = 0;
  std::size_t spilled = 0;
  std::map<std::string, std::size_t> notices;
};

class OneRouterSimulation {
 public:
  // In half of all runs nothing may be lost: no crash, no limit, and no wait as long as the window.
  OneRouterSimulation(unsigned seed, const std::filesystem::path& file)
      : random_(seed), is_lossless_(seed % 2 == 0) {
    std::filesystem::remove(file);
    options_.file = file;
    options_.settings.window = is_lossless_ ? 1h : 20s;
    if (one_in(3)) options_.memory = 0;
    start();
    for (const std::string name : {"first", "second"}) {
      ResumingClient::Options client{.id = kId + name, .gives_resume_after = one_in(2)};
      client.renews_in_time = is_lossless_ && one_in(2);
      if (!is_lossless_ && one_in(3)) {
        client.slow_client = {{"policy", one_in(2) ? "drop_oldest" : "conflate"},
                              {"max_events", 3}};
      }
      clients_.emplace_back(published_, client);
      in_time_.push_back(client.renews_in_time);
      catch_up(clients_.back());
    }
  }

  void run(SimulationTotals& totals) {
    for (int step = 0; step < 60; ++step) take_step();
    for (ResumingClient& client : clients_) {
      catch_up(client);
      client.check_nothing_is_missing();
      if (is_lossless_) CHECK(client.notices.empty());
      totals.delivered += client.delivered;
      totals.repeats += client.repeats;
      for (const auto& [reason, count] : client.notices) totals.notices[reason] += count;
      client.connection()->send_json(R"([6, {}, "wamp.close.normal"])");
    }
    totals.spilled += router_->spill.spilled;
    CHECK(router_->registry.keys().empty());
    CHECK(router_->realm.broker().subscriptions().empty());
    CHECK(router_->budget.used() == 0);
    CHECK(router_->totals.queued_events == 0);
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  void start() {
    router_.emplace(options_);
    // Another subscription gets the first id, so that ids differ from run to run.
    publisher_ = &router_->login({});
    if (one_in(2)) publisher_->ask(34, publisher_->subscribe("other"));
    published_.topics[0];
  }

  void take_step() {
    const std::size_t which = below(clients_.size());
    ResumingClient& client = clients_[which];
    const std::size_t choice = below(100);
    if (choice < 30) {
      for (std::size_t left = 1 + below(3); left > 0; --left) {
        const auto [topic, args] = published_.next(0, random_());
        publisher_->publish(topic, args);
      }
    } else if (choice < 50) {
      client.read(1 + below(8), !one_in(3));
    } else if (choice < 66) {
      if (client.connection() == nullptr) connect(which);
      client.read(1);
      client.subscribe_next();
    } else if (choice < 72) {
      client.cut();
    } else if (choice < 75) {
      client.abandon();
    } else if (choice < 81) {
      connect(which);
    } else if (choice < 86) {
      change_backlog(client.connection());
    } else if (choice < 98) {
      router_->advance(std::chrono::milliseconds(below(one_in(4) ? 30'000 : 1'500)));
    } else {
      restart();
    }
    router_->settle();
  }

  void connect(std::size_t which) {
    ResumingClient& client = clients_[which];
    client.connect(router_->open(), router_->realm, random_);
    client.read(1);
    while (in_time_[which] && !client.has_all_subscriptions()) client.subscribe_next();
  }

  void change_backlog(FakeClient* connection) {
    if (connection == nullptr) return;
    if (connection->stalled) return connection->catch_up();
    connection->stalled = true;
    router_->realm.on_backlog(connection->id);
  }

  void restart() {
    if (is_lossless_ || one_in(2)) router_->stop();
    for (ResumingClient& client : clients_) client.abandon();
    start();
    // Past the window, a client without resume_after learns of a crash only from `resumed`.
    for (std::size_t which = 0; !is_lossless_ && which < clients_.size(); ++which) connect(which);
  }

  void catch_up(ResumingClient& client) {
    if (client.connection() == nullptr) client.connect(router_->open(), router_->realm, random_);
    client.connection()->catch_up();
    do {
      client.subscribe_next();
      router_->settle();
    } while (client.read(100) || !client.has_all_subscriptions());
  }

  std::mt19937 random_;
  const bool is_lossless_;
  ResumeRig::Options options_;
  std::optional<ResumeRig> router_;
  FakeClient* publisher_ = nullptr;
  Publications published_;
  std::deque<ResumingClient> clients_;
  std::vector<bool> in_time_;
};

}  // namespace

TEST_CASE("under random cuts, restarts and expiries, each event comes in order or is reported") {
  const ScratchDirectory scratch;
  SimulationTotals totals;
  for (unsigned seed = 1; seed <= 1000; ++seed) {
    CAPTURE(seed);
    OneRouterSimulation(seed, scratch.path() / "realm1.resume").run(totals);
  }
  // The runs must reach what they are meant to check.
  CHECK(totals.delivered > 10'000);
  CHECK(totals.repeats > 100);
  CHECK(totals.spilled > 100);
  for (const char* reason : {"expired", "restart", "not_resubscribed", "drop_oldest", "conflate"}) {
    CHECK_MESSAGE(totals.notices[reason] > 0, reason);
  }
  CHECK(totals.notices["unknown_position"] == 0);
}

}  // namespace spillway::test
