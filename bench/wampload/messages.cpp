#include "messages.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "shapes.hpp"
#include "stamp.hpp"

namespace wampload {
namespace {

using Json = nlohmann::ordered_json;

std::string encoded(Dialect dialect, const Json& value) {
  if (!dialect.is_binary()) return value.dump();
  std::string bytes;
  dialect.cbor ? Json::to_cbor(value, bytes) : Json::to_msgpack(value, bytes);
  return bytes;
}

std::string jetstream_request(const std::string& api, const Json& body) {
  const std::string text = body.dump();
  return "PUB $JS.API." + api + " " + std::string(kNatsInbox) + " " + std::to_string(text.size()) +
         "\r\n" + text + "\r\n";
}

std::string msgpack_string_header(std::size_t size) {
  if (size < 32) return big_endian(0xa0 | size, 1);
  if (size < 256) return big_endian(0xd900 | size, 2);
  return big_endian(0xda0000 | size, 3);
}

// As long for any number, so that the events are too.
std::string stem_of_pattern(std::uint64_t number) {
  return "bench.p" + std::to_string(10'000'000 + number) + ".";
}

}  // namespace

std::string packed(const std::string& text) { return msgpack_string_header(text.size()) + text; }

std::string hello_message(const Options& options, const std::string& resume_id) {
  if (options.dialect.nats) {
    const Json settings{{"verbose", options.acknowledge != 0}, {"echo", false}, {"protocol", 1}};
    return "CONNECT " + settings.dump() + "\r\nPING\r\n";
  }
  Json details{{"roles", {{"publisher", Json::object()}, {"subscriber", Json::object()}}}};
  if (!resume_id.empty()) details["authextra"] = {{"resume", resume_id}};
  if (!options.token.empty()) details["authmethods"] = {"ticket"};
  return encoded(options.dialect, {1, options.realm, details});
}

std::string subscribe_message(Dialect dialect, const std::string& topic) {
  if (dialect.nats) return "SUB " + topic + " 1\r\nPING\r\n";
  return encoded(dialect, {32, 1, Json::object(), topic});
}

std::string create_stream_message(const std::string& topic) {
  const Json stream{
      {"name", "bench"}, {"subjects", {topic}}, {"storage", "memory"}, {"max_msgs", 100'000}};
  return "SUB " + std::string(kNatsInbox) + " 2\r\n" +
         jetstream_request("STREAM.CREATE.bench", stream);
}

std::string create_consumer_message() {
  const Json consumer{{"deliver_subject", "pushed"}, {"ack_policy", "none"}};
  return "SUB pushed 1\r\n" + jetstream_request("CONSUMER.CREATE.bench",
                                                {{"stream_name", "bench"}, {"config", consumer}});
}

std::string authenticate_message(Dialect dialect, const std::string& token) {
  return encoded(dialect, {5, token, Json::object()});
}

std::string resume_id_of(std::uint64_t number) {
  return "00000000-0000-4000-8000-" + std::to_string(100'000'000'000 + number);
}

std::optional<bool> resumed_in(Dialect dialect, std::string_view welcome) {
  const std::string key = encoded(dialect, "resumed") + (dialect.is_binary() ? "" : ":");
  const auto at = welcome.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  return welcome.substr(at + key.size()).starts_with(encoded(dialect, true));
}

std::string subscribe_to_pattern(Dialect dialect, std::uint64_t number) {
  const std::string match = number % 2 == 0 ? "prefix" : "wildcard";
  const std::string pattern = stem_of_pattern(number) + (number % 2 == 0 ? "" : ".last");
  return encoded(dialect, {32, number + 1, {{"match", match}}, pattern});
}

std::string topic_of_pattern(std::uint64_t number) { return stem_of_pattern(number) + "any.last"; }

std::string records_payload(std::size_t size, std::uint64_t seed) {
  constexpr std::size_t kStampRoom = 30;
  constexpr std::array kStates{"driving", "loading", "parked", "charging"};
  std::mt19937_64 random(seed);
  const auto below = [&random](std::uint64_t bound) { return std::to_string(random() % bound); };
  std::string payload = "\",";
  for (;;) {
    const std::string record = R"({"vehicle":"truck-)" + below(10'000) + R"(","latitude":52.)" +
                               below(1'000'000) + R"(,"longitude":13.)" + below(1'000'000) +
                               R"(,"speed":)" + below(120) + R"(,"state":")" +
                               kStates.at(random() % kStates.size()) + R"(","updated_ms":17989)" +
                               below(100'000'000) + "},";
    if (payload.size() + record.size() + kStampRoom > size) break;
    payload += record;
  }
  payload += '"';
  return payload + Stamp::blank_payload(size - payload.size());
}

// Encodes a whole publication, and cuts it around its request id and its text.
PublishTemplate::PublishTemplate(Dialect dialect, const std::string& topic,
                                 std::size_t payload_size, const std::string& shape,
                                 bool acknowledge)
    : dialect_(dialect) {
  const std::string text(payload_size, '~');
  const std::string payload = dialect.nats && shape == "text" ? text : payload_json(shape, text);
  std::string message;
  std::size_t after_request = 0;
  if (dialect.nats) {
    message = "PUB " + topic + " " + std::to_string(payload.size()) + "\r\n" + payload + "\r\n";
  } else {
    const std::string request = std::to_string(UINT32_MAX);
    const std::string options = acknowledge ? R"({"acknowledge":true})" : "{}";
    message = "[16," + request + "," + options + ",\"" + topic + "\",[" + payload + "]]";
    if (dialect.is_binary()) message = encoded(dialect, Json::parse(message));
    const std::string id = dialect.is_binary() ? big_endian(UINT32_MAX, 4) : request;
    before_request_ = message.substr(0, message.find(id));
    after_request = before_request_.size() + id.size();
  }
  const std::size_t at = message.rfind(text);
  before_payload_ = message.substr(after_request, at - after_request);
  after_payload_ = message.substr(at + text.size());
}

}  // namespace wampload
