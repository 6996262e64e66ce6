// JetStream's JSON API over the bus. It belongs to the realm's thread. Each call is one attempt and
// is answered once, never from inside a method, unless the object is destroyed first.
#pragma once

#include <spillway/value.hpp>

#include "cluster/bus.hpp"

namespace spillway::cluster::nats {

// JetStream's `err_code`s.
inline constexpr int kNoSuchMessage = 10037;
inline constexpr int kStreamNameInUse = 10058;
inline constexpr int kNoSuchStream = 10059;
inline constexpr int kWrongLastSequence = 10071;
inline constexpr int kIdInProcess = 10158;

struct ApiError {
  // `refused` if the same call would fail again. Any other kind is worth a retry.
  Trouble trouble;
  int code = 0;  // zero unless JetStream itself answered
};

// A JSON object.
using ApiResult = Expected<Value, ApiError>;
using ApiAnswer = std::function<void(ApiResult)>;

ApiResult parse_api_reply(std::string_view json);

// The number at that key of an object, or zero.
std::uint64_t number_at(const Value& object, std::string_view key);
// The object at that key of an object, or an empty one.
const Value& object_at(const Value& object, std::string_view key);
// The data of the message in a reply to STREAM.MSG.GET.
std::optional<std::string> stored_data(const Value& reply);
// Its Nats-Msg-Id, or nothing.
std::string stored_id(const Value& reply);

struct StreamSpec {
  std::string name;
  std::vector<std::string> subjects;
  unsigned replicas = 1;
  // Kept in the stream's description, as "Spillway <purpose>, format <format>".
  std::string purpose;
  unsigned format = 1;
  Value more = Value::object();  // further fields of its configuration; storage is on file
};

class JetStream {
 public:
  JetStream(Bus& bus, Timers& timers) : bus_(bus), timers_(timers) {}
  JetStream(const JetStream&) = delete;
  JetStream& operator=(const JetStream&) = delete;

  // `api` follows "$JS.API.", as "STREAM.INFO.name" does. A null body is sent as none. When
  // nothing has listened for seconds on end, the answer is a refusal: there is no JetStream.
  void call(const std::string& api, const Value& body, Duration timeout, ApiAnswer answer);
  // Stores a message. The answer has "seq", and "duplicate" if it is one. A stream that has no
  // leader at the moment gives `nobody`.
  void store(const std::string& subject, std::string_view data, const Headers& headers,
             Duration timeout, ApiAnswer answer);
  // Creates the stream unless it exists, and answers with its "config", "state" and "created".
  // One with other replicas or another format is refused. The timeout is for each step.
  void ensure_stream(const StreamSpec& spec, Duration timeout, ApiAnswer answer);

  // Drops the answers to all calls so far.
  void forget_calls() { calls_ = std::make_shared<char>(); }

 private:
  void create_stream(const StreamSpec& spec, Duration timeout, const ApiAnswer& answer);
  void judge_absence(ApiResult& result);

  Bus& bus_;
  Timers& timers_;
  std::shared_ptr<char> calls_ = std::make_shared<char>();
  std::optional<Instant> absent_since_;
  Instant last_absent_;
};

}  // namespace spillway::cluster::nats
