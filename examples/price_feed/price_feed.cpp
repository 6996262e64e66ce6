// Prices that are published only while somebody wants them, by providers that share the symbols.
//
//   price_feed provide URL NAME      provides price.* until it is killed
//   price_feed watch URL SYMBOL...   says who provides each symbol, whenever that changes
//   price_feed                       shows a failover on a router of its own
#include <atomic>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <spillway/router.hpp>
#include <thread>
#include <vector>

namespace {

using namespace std::chrono_literals;

class Feed {
 public:
  Feed(spillway::Client client, std::string name)
      : name_(std::move(name)), client_(std::move(client)) {
    const auto on_offer = [this](const spillway::Offer& offer) {
      offer.accept([this, topic = offer.topic()](std::uint64_t /*epoch*/) { add(topic); },
                   [this, topic = offer.topic()](std::string_view /*reason*/) { remove(topic); });
    };
    client_.provide("price.", on_offer, {.heartbeat = 2s});
  }

  // Publishes a new price for each symbol that it owns.
  void tick() {
    const std::lock_guard lock(mutex_);
    for (auto& [topic, price] : prices_) {
      price *= std::uniform_real_distribution(0.99, 1.01)(random_);
      client_.publish(topic, {{"price", price}, {"provider", name_}});
    }
  }

  bool is_joined() const { return client_.is_joined(); }

 private:
  void add(const std::string& topic) {
    const std::lock_guard lock(mutex_);
    prices_[topic] = 100;
  }
  void remove(const std::string& topic) {
    const std::lock_guard lock(mutex_);
    prices_.erase(topic);
  }

  std::string name_;
  std::mutex mutex_;
  std::map<std::string, double> prices_;
  std::mt19937 random_{std::random_device{}()};
  spillway::Client client_;  // last, so that its handlers end before what they use
};

void watch(spillway::Client& client, const std::string& symbol,
           std::function<void()> on_change = {}) {
  client.subscribe("price." + symbol, [last = std::string(), on_change = std::move(on_change)](
                                          const spillway::Event& event) mutable {
    const auto provider = event.args().at(0).at("provider").get<std::string>();
    if (provider == last) return;
    std::cout << event.topic() << (last.empty() ? " comes from " : " moved from " + last + " to ")
              << provider << '\n'
              << std::flush;
    last = provider;
    if (on_change) on_change();
  });
}

void demonstrate() {
  std::atomic<int> changes = 0;
  const auto tick_until = [&](Feed& feed, int count) {
    for (; changes < count; std::this_thread::sleep_for(10ms)) feed.tick();
  };
  spillway::Router router;
  std::optional<Feed> first(std::in_place, router.connect(), "first");
  Feed second(router.connect(), "second");
  spillway::Client consumer = router.connect();
  watch(consumer, "ACME", [&] { ++changes; });
  tick_until(*first, 1);
  first.reset();
  tick_until(second, 2);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.empty()) {
    demonstrate();
  } else if (args.size() == 3 && args[0] == "provide") {
    Feed feed(spillway::Client::connect(args[1]), args[2]);
    for (; feed.is_joined(); std::this_thread::sleep_for(200ms)) feed.tick();
  } else if (args.size() >= 3 && args[0] == "watch") {
    std::promise<void> end;
    auto client = spillway::Client::connect(args[1], {.on_end = [&](auto&) { end.set_value(); }});
    for (std::size_t n = 2; n < args.size(); ++n) watch(client, args[n]);
    end.get_future().wait();
  } else {
    std::cerr << "usage: price_feed [provide URL NAME | watch URL SYMBOL...]\n";
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
