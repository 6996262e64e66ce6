// streamload: measures acknowledged appends on Spillway's raw socket or on JetStream, and
// Spillway's reads and schedules. It prints its figures as JSON.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "../wampload/process.hpp"
#include "wire.hpp"

namespace streamload {
namespace {

using Json = nlohmann::json;
using Steady = std::chrono::steady_clock;

constexpr const char* kUsage =
    "usage: streamload tcp://127.0.0.1:PORT|nats://127.0.0.1:PORT append|tail|topic|schedules "
    "[--events N] [--window N] [--size N] [--topics N] [--serializer json|msgpack] [--pid N]";

struct Options {
  explicit Options(std::span<char* const> arguments) {
    if (arguments.size() < 2 || arguments.size() % 2 != 0) throw std::runtime_error(kUsage);
    url = arguments[0];
    mode = arguments[1];
    for (std::size_t i = 2; i < arguments.size(); i += 2) {
      if (!flags.contains(arguments[i])) throw std::runtime_error(kUsage);
      flags[arguments[i]] = arguments[i + 1];
    }
  }

  std::uint64_t count(const char* flag) const { return std::stoull(flags.at(flag)); }
  std::uint16_t port() const {
    return static_cast<std::uint16_t>(std::stoul(url.substr(url.rfind(':') + 1)));
  }

  std::string url;
  std::string mode;
  std::map<std::string, std::string> flags{{"--events", "100000"},   {"--window", "256"},
                                           {"--size", "128"},        {"--topics", "1"},
                                           {"--serializer", "json"}, {"--pid", "0"}};
};

double seconds_since(Steady::time_point start) {
  return std::chrono::duration<double>(Steady::now() - start).count();
}

double wall_ms() {
  return std::chrono::duration<double, std::milli>(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

std::string big_endian(std::uint64_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

// The topics that are read. Each has its events spread evenly over the stream.
constexpr std::uint64_t kRareTopics = 500;
constexpr std::uint64_t kEventsPerRareTopic = 10;

// The topics of an append, as numbers below --topics, in an order that gives no index an easy run.
std::size_t topic_number(std::uint64_t event, std::uint64_t topics) {
  return event * 2'654'435'761 % topics;
}

std::vector<std::string> topic_names(std::uint64_t count) {
  if (count == 1) return {"bench.stream"};
  std::vector<std::string> names;
  while (names.size() < count) names.push_back("bench.stream." + std::to_string(names.size()));
  return names;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Makes `count` requests with `window` of them in flight, and returns their rate.
template <class Send, class Await>
double pipeline(std::uint64_t count, std::uint64_t window, Send send, Await await) {
  const auto start = Steady::now();
  for (std::uint64_t sent = 0, answered = 0; answered < count; ++answered) {
    while (sent < count && sent - answered < window) send(sent++);
    await();
  }
  return static_cast<double>(count) / seconds_since(start);
}

class Wamp {
 public:
  explicit Wamp(const Options& options)
      : wire_(options.port()), msgpack_(options.flags.at("--serializer") == "msgpack") {
    wire_.put(big_endian(msgpack_ ? 0x7ff20000 : 0x7ff10000));
    wire_.take(4);
    send({1, "realm1", {{"roles", {{"caller", Json::object()}}}}});
    expect(2);
  }

  void subscribe(const char* topic) {
    send({32, ++request_, Json::object(), topic});
    expect(33);
  }
  void start_call(const char* procedure, const Json& kwargs) {
    send({48, ++request_, Json::object(), procedure, Json::array(), kwargs});
  }
  Json call(const char* procedure, const Json& kwargs) {
    start_call(procedure, kwargs);
    return expect(50)[3][0];
  }
  std::string_view take_frame() {
    std::size_t size = 0;
    for (const char byte : wire_.take(4).substr(1))
      size = size << 8 | static_cast<unsigned char>(byte);
    return wire_.take(size);
  }
  Json decode(std::string_view bytes) const {
    return msgpack_ ? Json::from_msgpack(bytes) : Json::parse(bytes);
  }
  Json receive() { return decode(take_frame()); }
  Json expect(int type) {
    Json message = receive();
    if (message[0] != type) throw std::runtime_error("unexpected: " + message.dump());
    return message;
  }

  // These two build and parse no tree, so that the generator is not what is measured.
  std::string prepare_publish(const std::string& topic, const std::string& payload) const {
    return encode({{{"acknowledge", true}}, topic, Json::array({payload})}).substr(1);
  }
  void publish(const std::string& prepared) {
    ++request_;
    const std::string head =
        msgpack_ ? "\x95\x10\xce" + big_endian(request_) : "[16," + std::to_string(request_) + ",";
    wire_.put(big_endian(head.size() + prepared.size()));
    wire_.put(head);
    wire_.put(prepared);
  }
  void expect_published() {
    const std::string_view frame = take_frame();
    if (!frame.starts_with(msgpack_ ? "\x93\x11" : "[17,"))
      throw std::runtime_error("unexpected: " + decode(frame).dump());
  }

 private:
  std::string encode(const Json& message) const {
    if (!msgpack_) return message.dump();
    std::string bytes;
    Json::to_msgpack(message, bytes);
    return bytes;
  }
  void send(const Json& message) {
    const std::string bytes = encode(message);
    wire_.put(big_endian(bytes.size()) + bytes);
  }

  Wire wire_;
  bool msgpack_;
  std::uint64_t request_ = 0;
};

std::uint64_t last_sequence(Wamp& wamp) {
  return wamp.call("spillway.stream.read", {{"stream", "bench"}, {"limit", 0}})["current_sequence"];
}

std::vector<std::string> prepare_publications(const Wamp& wamp, const Options& options) {
  const std::string payload(options.count("--size"), 'x');
  std::vector<std::string> publications;
  for (const std::string& topic : topic_names(options.count("--topics")))
    publications.push_back(wamp.prepare_publish(topic, payload));
  return publications;
}

Json append(const Options& options) {
  Wamp wamp(options);
  const std::uint64_t events = options.count("--events");
  const std::uint64_t expected = last_sequence(wamp) + events;
  const auto publications = prepare_publications(wamp, options);
  const double rate = pipeline(
      events, options.count("--window"),
      [&](std::uint64_t n) { wamp.publish(publications[topic_number(n, publications.size())]); },
      [&] { wamp.expect_published(); });
  return {{"per_second", rate},
          {"lost", static_cast<std::int64_t>(expected - last_sequence(wamp))}};
}

Json append_to_jetstream(const Options& options) {
  Wire wire(options.port());
  const auto request = [](const std::string& subject, const std::string& body) {
    return "PUB " + subject + " inbox " + std::to_string(body.size()) + "\r\n" + body + "\r\n";
  };
  const auto await = [&] {
    for (auto line = wire.take_line(); !line.starts_with("MSG"); line = wire.take_line()) {
      if (line == "PING") wire.put("PONG\r\n");
    }
    const std::string_view body = wire.take_line();
    if (body.find("\"error\"") != std::string_view::npos)
      throw std::runtime_error(std::string(body));
  };
  wire.put("CONNECT {\"verbose\":false}\r\nSUB inbox 1\r\n");
  wire.put(
      request("$JS.API.STREAM.CREATE.bench",
              R"({"name":"bench","subjects":["bench.stream","bench.stream.*"],"storage":"file"})"));
  await();
  std::vector<std::string> publications;
  for (const std::string& topic : topic_names(options.count("--topics")))
    publications.push_back(request(topic, std::string(options.count("--size"), 'x')));
  const auto send = [&](std::uint64_t n) {
    wire.put(publications[topic_number(n, publications.size())]);
  };
  return {
      {"per_second", pipeline(options.count("--events"), options.count("--window"), send, await)}};
}

Json tail(const Options& options) {
  constexpr std::uint64_t kTail = 100;
  Wamp wamp(options);
  const Json query{{"stream", "bench"}, {"after", last_sequence(wamp) - kTail}};
  std::vector<double> times;
  while (times.size() < 1000) {
    const auto start = Steady::now();
    if (wamp.call("spillway.stream.read", query)["events"].size() != kTail)
      throw std::runtime_error("the tail is incomplete");
    times.push_back(seconds_since(start) * 1e6);
  }
  return {{"p50_us", median(times)}};
}

// Fills an empty stream, and then times the reading of each rare topic, once. The answer is parsed
// after the clock has stopped.
Json read_topics(const Options& options) {
  Wamp wamp(options);
  const auto rare_topic = [](std::uint64_t n) {
    return "bench.stream." + std::to_string(n % kRareTopics) + "0x";
  };
  const auto usual = prepare_publications(wamp, options);
  const std::string payload(options.count("--size"), 'x');
  const std::uint64_t events = options.count("--events");
  const std::uint64_t interval = events / (kRareTopics * kEventsPerRareTopic);
  if (interval == 0) throw std::runtime_error("too few events");
  const auto send = [&](std::uint64_t n) {
    if (n % interval != 0 || n / interval >= kRareTopics * kEventsPerRareTopic)
      return wamp.publish(usual[topic_number(n, usual.size())]);
    wamp.publish(wamp.prepare_publish(rare_topic(n / interval), payload));
  };
  pipeline(events, options.count("--window"), send, [&] { wamp.expect_published(); });

  const double disk_before = wampload::disk_read_kib(options.count("--pid"));
  std::vector<double> times;
  for (std::uint64_t n = 0; n < kRareTopics; ++n) {
    wamp.start_call("spillway.stream.read", {{"stream", "bench"}, {"topic", rare_topic(n)}});
    const auto start = Steady::now();
    const std::string_view answer = wamp.take_frame();
    times.push_back(seconds_since(start) * 1e6);
    if (wamp.decode(answer)[3][0]["events"].size() != kEventsPerRareTopic)
      throw std::runtime_error("a topic is incomplete");
  }
  const double disk_kib = wampload::disk_read_kib(options.count("--pid")) - disk_before;
  return {{"p50_us", median(times)}, {"disk_kib", disk_kib / kRareTopics}};
}

// Leaves --events schedules pending for a day, then times others that fall due one each
// millisecond.
Json schedules(const Options& options) {
  constexpr std::uint64_t kFiring = 5000;
  Wamp wamp(options);
  Wamp subscriber(options);
  subscriber.subscribe("bench.due");
  const std::string padding(options.count("--size"), 'x');
  const auto put = [&](std::uint64_t count, double in_ms) {
    const auto first = static_cast<std::uint64_t>(wall_ms() + in_ms);
    const auto send = [&](std::uint64_t n) {
      wamp.start_call(
          "spillway.schedule.publish",
          {{"topic", "bench.due"}, {"args", {first + n, padding}}, {"at_ms", first + n}});
    };
    return pipeline(count, options.count("--window"), send, [&] { wamp.expect(50); });
  };
  const double rate = put(options.count("--events"), 86'400'000);
  put(kFiring, 3000);

  std::vector<double> lateness;
  std::uint64_t misordered = 0;
  for (double previous = 0; lateness.size() < kFiring;) {
    const double due = subscriber.expect(36)[4][0];
    lateness.push_back(wall_ms() - due);
    if (std::exchange(previous, due) >= due) ++misordered;
  }
  std::sort(lateness.begin(), lateness.end());
  return {{"stored_per_second", rate},
          {"p50_late_ms", lateness[kFiring / 2]},
          {"worst_off_ms", std::max(-lateness.front(), lateness.back())},
          {"misordered", misordered},
          {"peak_rss_mib", wampload::peak_resident_mib(options.count("--pid"))}};
}

Json run(const Options& options) {
  if (options.mode == "append")
    return options.url.starts_with("nats:") ? append_to_jetstream(options) : append(options);
  if (options.mode == "tail") return tail(options);
  if (options.mode == "topic") return read_topics(options);
  if (options.mode == "schedules") return schedules(options);
  throw std::runtime_error(kUsage);
}

}  // namespace
}  // namespace streamload

int main(int argc, char** argv) {
  try {
    std::cout << streamload::run(streamload::Options({argv + 1, argv + argc})) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "streamload: " << error.what() << '\n';
    return 1;
  }
}
