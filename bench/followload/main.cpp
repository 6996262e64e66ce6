// followload: measures acknowledged appends to the stream "bench" while each of --subs connections
// follows a topic of its own. The appends go round the first --topics of those. It takes wampload's
// options, and prints its figures as JSON.
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <deque>
#include <iostream>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "../wampload/connection.hpp"
#include "../wampload/messages.hpp"
#include "../wampload/process.hpp"
#include "../wampload/stamp.hpp"

namespace wampload {
namespace {

using Json = nlohmann::json;

constexpr int kPublishType = 16;
constexpr int kPublishedType = 17;
constexpr int kPatienceMs = 30'000;

std::string topic_of(std::uint64_t follower) { return "bench.driver." + std::to_string(follower); }

class FollowLoad {
 public:
  explicit FollowLoad(const Options& options) : options_(options), publisher_(options, "") {
    if (options.topics > options.subs || options.window == 0) {
      throw std::runtime_error("give --window, and no more --topics than --subs");
    }
    publisher_.expect(kPublishedType, [this](std::string_view /*message*/) { ++acknowledged_; });
    watch(publisher_);
    std::uint64_t following = 0;
    while (followers_.size() < options.subs) {
      const Json filter{{"topic", topic_of(followers_.size())}};
      Connection& follower = followers_.emplace_back(options, "spillway.stream.on_event");
      follower.expect(kResultType, [&following](std::string_view /*message*/) { ++following; });
      follower.queue(
          encode({kCallType, 2, Json::object(), "spillway.stream.follow", {"bench"}, filter}));
      follower.flush_all();
      watch(follower);
    }
    while (following < options.subs) receive();
  }

  // The time runs until every append is acknowledged, and has reached its follower.
  Json measure() {
    const double cpu_before = cpu_seconds(options_.pid);
    const std::uint64_t start = now_ns();
    while (acknowledged_ < options_.events || delivered_ < options_.events) {
      while (publisher_.published() < std::min(options_.events, acknowledged_ + options_.window)) {
        publish();
      }
      publisher_.flush_all();
      receive();
    }
    const auto appends = static_cast<double>(options_.events);
    std::uint64_t misordered = 0;
    for (const Connection& follower : followers_) misordered += follower.misordered();
    return {{"us", static_cast<double>(now_ns() - start) / 1e3 / appends},
            {"cpu_us", (cpu_seconds(options_.pid) - cpu_before) * 1e6 / appends},
            {"misordered", misordered}};
  }

 private:
  std::string encode(const Json& message) const {
    if (!options_.dialect.msgpack) return message.dump();
    std::string bytes;
    Json::to_msgpack(message, bytes);
    return bytes;
  }

  void publish() {
    const std::uint64_t number = publisher_.next_publication();
    Stamp::write(payload_, 0, number, 0);
    publication_[1] = number;
    publication_[3] = topic_of(number % options_.topics);
    publication_[4][0].get_ref<std::string&>() = payload_;
    publisher_.queue(encode(publication_));
  }

  void watch(Connection& connection) {
    epoll_event interest{EPOLLIN, {.ptr = &connection}};
    if (::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, connection.socket(), &interest) != 0) {
      throw std::runtime_error("cannot watch a connection");
    }
  }

  void receive() {
    std::array<epoll_event, 64> ready{};
    const int count = ::epoll_wait(poller_.get(), ready.data(), ready.size(), kPatienceMs);
    if (count <= 0) throw std::runtime_error("the server is silent");
    for (const epoll_event& one : std::span(ready.data(), static_cast<std::size_t>(count))) {
      auto& connection = *static_cast<Connection*>(one.data.ptr);
      const std::uint64_t before = connection.events();
      connection.receive();
      if (connection.closed()) throw std::runtime_error("the server closed a connection");
      delivered_ += connection.events() - before;
    }
  }

  const Options& options_;
  Descriptor poller_{::epoll_create1(0)};
  Connection publisher_;
  std::deque<Connection> followers_;
  std::string payload_ = Stamp::blank_payload(options_.size);
  Json publication_{kPublishType, 0, {{"acknowledge", true}}, "", Json::array({""})};
  std::uint64_t acknowledged_ = 0;
  std::uint64_t delivered_ = 0;
};

}  // namespace
}  // namespace wampload

int main(int argc, char** argv) {
  try {
    const auto options = wampload::parse_options({argv + 1, argv + argc});
    std::cout << wampload::FollowLoad(options).measure() << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "followload: " << error.what() << '\n';
    return 1;
  }
}
