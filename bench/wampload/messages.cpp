#include "messages.hpp"

namespace wampload {
namespace {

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

std::string hello_message(Dialect dialect, const std::string& realm, const std::string& resume_id) {
  if (dialect.nats) return "CONNECT {\"verbose\":false,\"echo\":false,\"protocol\":1}\r\nPING\r\n";
  if (!dialect.msgpack) {
    const std::string extra =
        resume_id.empty() ? "" : R"("authextra":{"resume":")" + resume_id + "\"},";
    return "[1,\"" + realm + "\",{" + extra + R"("roles":{"publisher":{},"subscriber":{}}}])";
  }
  const std::string start = resume_id.empty() ? "\x81"
                                              : "\x82" + packed("authextra") + "\x81" +
                                                    packed("resume") + packed(resume_id);
  return "\x93\x01" + packed(realm) + start + packed("roles") + "\x82" + packed("publisher") +
         "\x80" + packed("subscriber") + "\x80";
}

std::string subscribe_message(Dialect dialect, const std::string& topic) {
  if (dialect.nats) return "SUB " + topic + " 1\r\nPING\r\n";
  return dialect.msgpack ? "\x94\x20\x01\x80" + packed(topic) : "[32,1,{},\"" + topic + "\"]";
}

std::string resume_id_of(std::uint64_t number) {
  return "00000000-0000-4000-8000-" + std::to_string(100'000'000'000 + number);
}

std::optional<bool> resumed_in(Dialect dialect, std::string_view welcome) {
  const std::string key = dialect.msgpack ? packed("resumed") : "\"resumed\":";
  const auto at = welcome.find(key);
  if (at == std::string_view::npos) return std::nullopt;
  return welcome.substr(at + key.size()).starts_with(dialect.msgpack ? "\xc3" : "true");
}

std::string subscribe_to_pattern(Dialect dialect, std::uint64_t number) {
  const std::string match = number % 2 == 0 ? "prefix" : "wildcard";
  const std::string pattern = stem_of_pattern(number) + (number % 2 == 0 ? "" : ".last");
  if (dialect.msgpack) {
    return "\x94\x20\xce" + big_endian(number + 1, 4) + "\x81" + packed("match") + packed(match) +
           packed(pattern);
  }
  return "[32," + std::to_string(number + 1) + R"(,{"match":")" + match + R"("},")" + pattern +
         "\"]";
}

std::string topic_of_pattern(std::uint64_t number) { return stem_of_pattern(number) + "any.last"; }

PublishTemplate::PublishTemplate(Dialect dialect, const std::string& topic,
                                 std::size_t payload_size)
    : dialect_(dialect) {
  if (dialect.nats) {
    before_payload_ = "PUB " + topic + " " + std::to_string(payload_size) + "\r\n";
    after_payload_ = "\r\n";
  } else if (dialect.msgpack) {
    before_request_ = "\x95\x10\xce";
    before_payload_ = "\x80" + packed(topic) + "\x91" + msgpack_string_header(payload_size);
  } else {
    before_request_ = "[16,";
    before_payload_ = ",{},\"" + topic + "\",[\"";
    after_payload_ = "\"]]";
  }
}

}  // namespace wampload
