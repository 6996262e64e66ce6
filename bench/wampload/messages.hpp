// The few messages that wampload sends or looks into, in each dialect.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "options.hpp"

namespace wampload {

constexpr int kCallType = 48;
constexpr int kResultType = 50;
constexpr int kRegisterType = 64;
constexpr int kRegisteredType = 65;
constexpr int kInvocationType = 68;
constexpr int kYieldType = 70;

inline std::string big_endian(std::uint64_t value, int bytes) {
  std::string out;
  while (bytes-- > 0) out += static_cast<char>(value >> (8 * bytes));
  return out;
}

// A MessagePack string.
std::string packed(const std::string& text);

// The server answers each of these two. For NATS, a PING at the end sees to that.
std::string hello_message(const Options& options, const std::string& resume_id);
std::string subscribe_message(Dialect dialect, const std::string& topic);
// NATS's nearest to a resumable subscription: a stream in memory, and a consumer that pushes it.
// JetStream answers each of the two.
std::string create_stream_message(const std::string& topic);
std::string create_consumer_message();
// What NATS's answers come on, where they are messages.
constexpr std::string_view kNatsInbox = "inbox";

std::string authenticate_message(Dialect dialect, const std::string& token);

// As long as a UUID, which is what a browser would choose.
std::string resume_id_of(std::uint64_t number);
// What a WELCOME says in `authextra.resumed`. Only that of a resumable session says anything.
std::optional<bool> resumed_in(Dialect dialect, std::string_view welcome);

// Even numbers are prefixes, and odd ones wildcards. Each matches its own topic, and no other's.
std::string subscribe_to_pattern(Dialect dialect, std::uint64_t number);
std::string topic_of_pattern(std::uint64_t number);

// The inside of a JSON list's string, which closes that string, adds records such as a fleet of
// vehicles might report, and opens another that has room for a stamp. It has `size` bytes.
std::string records_payload(std::size_t size, std::uint64_t seed);

// Builds publications of one topic and payload size from parts that are encoded once.
class PublishTemplate {
 public:
  PublishTemplate(Dialect dialect, const std::string& topic, std::size_t payload_size,
                  const std::string& shape = "text", bool acknowledge = false);

  // The result lasts until the next call.
  const std::string& fill(std::uint64_t request, const std::string& payload) {
    message_ = before_request_;
    if (!dialect_.nats) {
      message_ += dialect_.is_binary() ? big_endian(request, 4) : std::to_string(request);
    }
    return message_.append(before_payload_).append(payload).append(after_payload_);
  }

 private:
  Dialect dialect_;
  std::string before_request_;
  std::string before_payload_;
  std::string after_payload_;
  std::string message_;
};

}  // namespace wampload
