// A client for JetStream's JSON API, over the bus. Owned by the realm's thread. Each call is a
// single attempt. Its callback runs once, never inside a method, and not after the object is
// destroyed.
#pragma once

#include <spillway/value.hpp>
#include <vector>

#include "cluster/bus.hpp"

namespace spillway::cluster::nats {

// JetStream's `err_code`s.
inline constexpr int kNoSuchMessage = 10037;
inline constexpr int kStreamNameInUse = 10058;
inline constexpr int kNoSuchStream = 10059;
inline constexpr int kWrongLastSequence = 10071;
inline constexpr int kStoreFailed = 10077;
inline constexpr int kMaxBytesRequired = 10113;
inline constexpr int kIdInProcess = 10158;
inline constexpr int kWrongUnnamedSequence = 10164;

struct ApiError {
  // Its kind is `refused` if the same call would fail again. Any other kind is worth a retry.
  ClusterError cause;
  int code = 0;  // zero unless JetStream itself answered
  // There is no space for the message, or for the stream's `max_bytes`. A full server also stops
  // leading its streams, so this is also set for requests that get no reply after such an error.
  bool is_full = false;
};

// A JSON object.
using ApiResult = Expected<Value, ApiError>;
using ApiCallback = std::function<void(ApiResult)>;

ApiResult parse_api_reply(std::string_view json);

// The number at `key`, or zero.
std::uint64_t number_at(const Value& object, std::string_view key);
// The object at `key`, or an empty object.
const Value& object_at(const Value& object, std::string_view key);
struct StoredMessage {
  std::uint64_t sequence = 0;
  std::string subject;
  std::string data;
  std::string id;    // its Nats-Msg-Id
  std::string time;  // the timestamp that NATS gave it
};
// Empty if there is no such message.
using Found = std::optional<StoredMessage>;

// Parses a reply to STREAM.MSG.GET.
Expected<Found, ApiError> found_in(const ApiResult& reply);

struct StreamSpec {
  std::string name;
  std::vector<std::string> subjects;
  unsigned replicas = 1;
  // Kept in the stream's description, as "Spillway <purpose>, format <format>".
  std::string purpose;
  unsigned format = 1;
  Value extra_config = Value::object();  // further fields of its configuration; storage is on file
  std::size_t one_of = 1;                // so many streams that share the account's storage
};

class JetStream {
 public:
  JetStream(Bus& bus, Timers& timers) : bus_(bus), timers_(timers) {}
  JetStream(const JetStream&) = delete;
  JetStream& operator=(const JetStream&) = delete;

  // `api` is the subject after "$JS.API.", such as "STREAM.INFO.name". A null body is sent as
  // empty. After several seconds of "no responders" the error is `refused`: there is no JetStream.
  // A call that uses a stream's storage first checks, once on each connection, that the stream is
  // complete. It fails with that check's error.
  void call(const std::string& api, const Value& body, Duration timeout, ApiCallback callback);
  // Stores a message. The reply has "seq", and "duplicate" for a duplicate. A stream that has no
  // leader at the moment gives `no_responders`.
  void store(const std::string& subject, std::string_view data, const Headers& headers,
             Duration timeout, ApiCallback callback, Urgency urgency = Urgency::normal);
  // Creates the stream unless it exists, and calls back with its "config", "state" and "created". A
  // stream with another replica count or format is refused. The timeout applies to each request.
  // Where the account requires `max_bytes` and the spec has none, the stream gets a share of the
  // account's storage, and refuses messages past that.
  void ensure_stream(const StreamSpec& spec, Duration timeout, ApiCallback callback);

  // Cancels the callbacks of all pending calls.
  void cancel_calls();

 private:
  struct WaitingCall {
    std::string api;
    Value body;
    Duration timeout;
    ApiCallback callback;
  };

  bool is_known_complete(const std::string& stream) const;
  void release_calls(const std::string& stream, const ApiResult& info);
  void send_call(const std::string& api, const Value& body, Duration timeout, ApiCallback callback);
  void create_stream(const StreamSpec& spec, Duration timeout, const ApiCallback& callback);
  void create_with_share(const StreamSpec& spec, Duration timeout, const ApiCallback& callback);
  void create_with_at_most(std::uint64_t bytes, StreamSpec spec, Duration timeout,
                           const ApiCallback& callback);
  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, ApiCallback callback, Urgency urgency = Urgency::normal);
  void detect_missing_jetstream(ApiResult& result);
  void detect_full_storage(ApiResult& result, bool is_write);

  Bus& bus_;
  Timers& timers_;
  std::shared_ptr<char> calls_ = std::make_shared<char>();
  std::map<std::string, std::uint64_t> complete_on_;  // the connection on which each stream was
  std::map<std::string, std::vector<WaitingCall>> waiting_;  // by the stream that is being checked
  std::optional<Instant> absent_since_;
  Instant last_absent_;
  std::optional<std::string> full_;  // the "storage is full" error, until a message is stored
};

}  // namespace spillway::cluster::nats
