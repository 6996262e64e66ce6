// A burst, a subscriber that stalls and a provider that fails, told with the router's own figures.
//
//   demo [--loop] [--listen ws://HOST:PORT]
#include <atomic>
#include <iostream>
#include <map>
#include <mutex>
#include <vector>

#include "stage.hpp"

namespace demo {
namespace {

using namespace std::chrono_literals;
using spillway::Value;

std::int64_t milliseconds_since(Clock::time_point start) {
  return std::chrono::round<std::chrono::milliseconds>(Clock::now() - start).count();
}

std::string mebibytes(const Value& bytes) {
  const std::uint64_t tenths = bytes.get<std::uint64_t>() * 10 >> 20;
  return std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10) + " MiB";
}

void publish_numbered(spillway::Client& publisher, const char* topic, int count, std::size_t size) {
  const std::string padding(size, '.');
  for (int number = 0; number < count; ++number) {
    publisher.publish(topic, {number, padding}, {}, {.acknowledge = number + 1 == count});
  }
}

// A subscriber that counts its events for as long as they come in order.
class Reader {
 public:
  Reader(Stage& stage, const std::string& name, const char* topic) : client_(stage.join(name)) {
    client_.subscribe(topic, [this](const spillway::Event& event) {
      is_stalled_.wait(true);
      if (event.args().at(0).get<int>() == received_) ++received_;
    });
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { resume(); }

  void stall() { is_stalled_ = true; }
  void resume() {
    is_stalled_ = false;
    is_stalled_.notify_all();
  }
  int received() const { return received_; }
  const spillway::Client& client() const { return client_; }

 private:
  std::atomic<bool> is_stalled_ = false;
  std::atomic<int> received_ = 0;
  spillway::Client client_;  // last, so that its handler ends before what it uses
};

void show_burst(Stage& stage) {
  constexpr int kEvents = 50'000;
  say("\n1. A burst: ", kEvents, " events at once, to a subscriber that keeps reading.");
  const Reader reader(stage, "dashboard", "demo.clicks");
  spillway::Client publisher = stage.join("web-shop");
  const Clock::time_point start = Clock::now();
  publish_numbered(publisher, "demo.clicks", kEvents, 16);
  const Value at_the_end = stage.backlog_of(reader.client());
  say("   The publisher was done after ", milliseconds_since(start), " ms, with ",
      at_the_end["queued_events"], " events still queued.");
  stage.wait_until("the burst has arrived", [&] { return reader.received() == kEvents; });
  const Value after = stage.backlog_of(reader.client());
  say("   After ", milliseconds_since(start), " ms the subscriber had ", reader.received(),
      " in order. Dropped: ", after["dropped"], ".");
  stage.linger(3s);
}

void show_stall(Stage& stage) {
  constexpr int kEvents = 30'000;
  say("\n2. A stall: one of two subscribers stops reading, and ", kEvents,
      " events of 1 KiB follow.");
  Reader stalled(stage, "archiver", "demo.orders");
  const Reader healthy(stage, "billing", "demo.orders");
  spillway::Client publisher = stage.join("web-shop");
  stalled.stall();
  publish_numbered(publisher, "demo.orders", kEvents, 1024);
  stage.wait_until("billing has its events", [&] { return healthy.received() == kEvents; });
  const Value backlog = stage.backlog_of(stalled.client());
  say("   billing has ", healthy.received(), " already. archiver has ", backlog["queued_events"],
      " queued, with the cause ", backlog["cause"], ".");
  say("   Of its ", mebibytes(backlog["queued_bytes"]), ", ", mebibytes(backlog["spilled_bytes"]),
      " have spilled to disk.");
  stage.linger(10s);

  const Clock::time_point start = Clock::now();
  stalled.resume();
  stage.wait_until("archiver has caught up", [&] { return stalled.received() == kEvents; });
  const Value after = stage.backlog_of(stalled.client());
  say("   archiver reads again, and after ", milliseconds_since(start), " ms has ",
      stalled.received(), " in order. Dropped: ", after["dropped"],
      ". On disk: ", mebibytes(after["spilled_bytes"]), ".");
  stage.linger(3s);
}

// Offers to provide prices, and publishes one as soon as a topic is its own.
class Feed {
 public:
  Feed(Stage& stage, const std::string& name) : client_(stage.join(name)) {
    client_.provide("demo.price.", [this, name](const spillway::Offer& offer) {
      offer.accept([this, name, topic = offer.topic()](auto) { client_.publish(topic, name); },
                   [](std::string_view /*reason*/) {});
    });
  }

 private:
  spillway::Client client_;
};

void show_failover(Stage& stage) {
  constexpr const char* kTopic = "demo.price.ACME";
  say("\n3. A failover: two providers offer prices, and a trader subscribes to ", kTopic, ".");
  std::map<std::string, Feed> feeds;
  for (const char* name : {"london", "tokyo"}) feeds.try_emplace(name, stage, name);

  std::mutex mutex;
  std::string source;  // of the latest price
  spillway::Client trader = stage.join("trader");
  trader.subscribe(kTopic, [&](const spillway::Event& event) {
    const std::lock_guard lock(mutex);
    source = event.args().at(0).get<std::string>();
  });
  const auto await_source_other_than = [&](const std::string& former) {
    std::string latest;
    stage.wait_until("a price has come", [&] {
      const std::lock_guard lock(mutex);
      latest = source;
      return latest != former;
    });
    return latest;
  };
  const auto epoch = [&] { return stage.ask("spillway.listen.get", kTopic)["owners"][0]["epoch"]; };

  const std::string first = await_source_other_than("");
  say("   The router makes ", first, " the one owner, in epoch ", epoch(), ".");
  stage.linger(4s);
  const Clock::time_point start = Clock::now();
  feeds.erase(first);
  const std::string second = await_source_other_than(first);
  say("   ", first, " goes away. After ", milliseconds_since(start), " ms the price comes from ",
      second, ", in epoch ", epoch(), ".");
  stage.linger(4s);
}

void perform(const std::string& url, bool loops) {
  say("Starting a router whose backlogs may take 4 MiB of memory, and 128 MiB of disk.");
  Stage stage(url);
  const std::string address = stage.url().substr(std::string_view("ws://").size());
  say("It serves realm1 on ", stage.url());
  say("Its console: http://", address.substr(0, address.find('/')), "/console");
  say(loops ? "The scenes repeat until Ctrl-C." : "With --loop the scenes repeat until Ctrl-C.");
  stage.linger(4s);
  for (;; stage.rest()) {
    show_burst(stage);
    show_stall(stage);
    show_failover(stage);
    if (!loops) return;
  }
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) try {
  std::string url = "ws://127.0.0.1:0";
  bool loops = false;
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at] == "--loop") {
      loops = true;
    } else if (words[at] == "--listen" && at + 1 < words.size() &&
               words[at + 1].starts_with("ws://")) {
      url = words[++at];
    } else {
      const bool asked = words[at] == "--help" || words[at] == "-h";
      (asked ? std::cout : std::cerr) << "usage: demo [--loop] [--listen ws://HOST:PORT]\n";
      return asked ? 0 : 2;
    }
  }
  demo::perform(url, loops);
  demo::say("\nThe router has stopped, and its files are gone.");
} catch (const demo::Interrupted& interrupted) {
  return 128 + interrupted.signal;
} catch (const std::exception& error) {
  std::cerr << "demo: " << error.what() << '\n';
  return 1;
}
