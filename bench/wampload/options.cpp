#include "options.hpp"

#include <charconv>
#include <map>
#include <stdexcept>
#include <string_view>

#include "stamp.hpp"

namespace wampload {
namespace {

constexpr const char* kUsage = R"(usage: wampload URL [--OPTION VALUE]...
Drives a WAMP router or nats-server on this machine, and prints figures as JSON.

  URL           ws://, wss://, tcp://, nats://, nats+ws:// or nats+wss:// with 127.0.0.1:PORT,
                or unix:///PATH
  --pubs        publishers on the one topic (1)
  --subs        subscribers to it (1)
  --stalled     subscribers that read only after the run (0)
  --idle        connections with one quiet subscription each (0)
  --patterns    pattern subscriptions of each subscriber, in place of the one topic (0)
  --events      publications in all (100000)
  --calls       calls to an echoing callee, --window at a time, in place of publications (0)
  --direct      1 gives each subscriber a topic of its own, and addresses them in turn (0)
  --acknowledge 1 asks for an answer to each publication; NATS gives it in verbose mode (0)
  --resumable   1 makes every subscriber resumable; NATS reads from JetStream, in memory (0)
  --parked      sessions to park, with nothing published, for their memory and idle CPU (0)
  --returning   sessions to park, which get --events each and then all come back (0)
  --topics      that the parked or returning sessions are spread over (1)
  --shape       of the payload: text, quote, chat, ascii-chat, track, article or order (text)
  --size        bytes of text, which ends every other shape too (128)
  --records     1 makes the payload JSON records that vary, in place of one repeated letter (0)
  --deflate     1 asks for permessage-deflate, and fails unless the server agrees (0)
  --window      how far publishers may lead the slowest reader (0: a burst)
  --rate        publications a second; turns the latency figures on (0: as fast as possible)
  --timeout     seconds after which publishing stops (60)
  --pid         the server's process, for the CPU and memory figures
  --far-port    of another node, which gets half of the subscribers, or the only one
  --realm       (realm1)
  --token       that every connection logs in with (none)
  --serializer  json, msgpack or cbor (json). NATS always gets JSON
  --sub-serializer  another one for the subscribers)";

template <typename Number>
Number parse_number(std::string_view name, std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc{} && end == text.end()) return number;
  throw std::runtime_error(std::string(name) + ": not a number in range: " + std::string(text));
}

void parse_url(std::string_view url, Options& options) {
  const auto split = url.find("://");
  if (split == std::string_view::npos) throw std::runtime_error(kUsage);
  const auto scheme = url.substr(0, split);
  auto address = url.substr(split + 3);
  if (scheme == "unix") {
    options.socket_file = address;
    return;
  }
  options.dialect.tls = scheme == "wss" || scheme == "nats+wss";
  options.dialect.nats = scheme == "nats" || scheme == "nats+ws" || scheme == "nats+wss";
  options.dialect.websocket = scheme == "ws" || scheme == "nats+ws" || options.dialect.tls;
  if (!options.dialect.nats && !options.dialect.websocket && scheme != "tcp") {
    throw std::runtime_error(kUsage);
  }
  constexpr std::string_view kHost = "127.0.0.1:";
  if (!address.starts_with(kHost)) throw std::runtime_error("the host must be 127.0.0.1");
  address.remove_prefix(kHost.size());
  const auto slash = address.find('/');
  if (slash != std::string_view::npos) options.path = address.substr(slash);
  options.port = parse_number<std::uint16_t>("port", address.substr(0, slash));
}

}  // namespace

void Dialect::set_serializer(const std::string& name) {
  msgpack = !nats && name == "msgpack";
  cbor = !nats && name == "cbor";
  if (name != "json" && name != "msgpack" && name != "cbor") {
    throw std::runtime_error("a serializer is json, msgpack or cbor, not " + name);
  }
}

Options parse_options(std::span<char* const> arguments) {
  if (arguments.size() % 2 == 0) throw std::runtime_error(kUsage);
  Options options;
  parse_url(arguments[0], options);

  const std::map<std::string_view, std::uint64_t*> numbers{
      {"--pubs", &options.pubs},           {"--subs", &options.subs},
      {"--stalled", &options.stalled},     {"--idle", &options.idle},
      {"--events", &options.events},       {"--size", &options.size},
      {"--window", &options.window},       {"--rate", &options.rate},
      {"--timeout", &options.timeout},     {"--pid", &options.pid},
      {"--calls", &options.calls},         {"--patterns", &options.patterns},
      {"--resumable", &options.resumable}, {"--parked", &options.parked},
      {"--returning", &options.returning}, {"--topics", &options.topics},
      {"--direct", &options.direct},       {"--acknowledge", &options.acknowledge},
      {"--records", &options.records}};
  for (std::size_t i = 1; i < arguments.size(); i += 2) {
    const std::string name = arguments[i];
    const std::string_view value = arguments[i + 1];
    if (name == "--realm") {
      options.realm = value;
    } else if (name == "--token") {
      options.token = value;
    } else if (name == "--far-port") {
      options.far_port = parse_number<std::uint16_t>(name, value);
    } else if (name == "--deflate") {
      options.dialect.deflate = parse_number<std::uint64_t>(name, value) != 0;
    } else if (name == "--serializer") {
      options.dialect.set_serializer(std::string(value));
    } else if (name == "--sub-serializer") {
      options.sub_serializer = value;
    } else if (name == "--shape") {
      options.shape = value;
    } else if (numbers.contains(name)) {
      *numbers.at(name) = parse_number<std::uint64_t>(name, value);
    } else {
      throw std::runtime_error("unknown option " + name);
    }
  }
  if (options.size < 32 || options.size > 65'000) throw std::runtime_error("--size: 32 to 65000");
  if (options.subs == 0) throw std::runtime_error("--subs: at least 1");
  if (options.patterns != 0 && options.dialect.nats)
    throw std::runtime_error("--patterns: WAMP only");
  if ((options.resumable | options.direct | options.acknowledge) > 1) {
    throw std::runtime_error("--resumable, --direct and --acknowledge: 0 or 1");
  }
  if (options.dialect.cbor && options.calls != 0) throw std::runtime_error("--calls: not in CBOR");
  if (options.records != 0 &&
      (options.dialect.nats || options.dialect.is_binary() || options.shape != "text")) {
    throw std::runtime_error("--records: WAMP in JSON only, and without a --shape");
  }
  if (options.dialect.deflate && !options.dialect.websocket) {
    throw std::runtime_error("--deflate: WebSocket only");
  }
  if (options.topics == 0) throw std::runtime_error("--topics: at least 1");
  if (options.dialect.nats && (options.parked | options.returning) != 0) {
    throw std::runtime_error("--parked and --returning: WAMP only");
  }
  if (options.pubs == 0 || options.pubs > Stamp::kMaxPublishers) {
    throw std::runtime_error("--pubs: 1 to " + std::to_string(Stamp::kMaxPublishers));
  }
  return options;
}

}  // namespace wampload
