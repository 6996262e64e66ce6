#include "cluster/nats/jetstream.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cluster::nats {
namespace {

// A server that is starting or stopping also has no JetStream responder for a moment.
constexpr std::chrono::seconds kAbsentTimeout{4};

constexpr int kTooFewPeers = 10005;
constexpr int kAccountIsFull = 10002;
constexpr int kServerIsFull = 10023;
constexpr int kCannotReserve = 10047;

// For an account that requires `max_bytes`.
constexpr std::uint64_t kStorageWithoutLimit = std::uint64_t{8} << 30;
constexpr std::uint64_t kMinShare = std::uint64_t{4} << 20;

ClusterError::Kind kind_of_api_error(std::uint64_t status, int code) {
  constexpr std::uint64_t kTooManyRequests = 429;
  // After the first: JetStream not enabled for the account, a bad configuration, replicas on a
  // single server, and JetStream not enabled.
  constexpr std::array kPermanent{kCannotReserve, 10039, 10052, 10074, 10076};
  // After the first: a stream is being moved, the servers are being changed, and a stream's
  // replicas are being changed.
  constexpr std::array kTransient{kAccountIsFull, 10124, 10202, 10226};
  if (std::ranges::find(kPermanent, code) != kPermanent.end()) return ClusterError::Kind::refused;
  if (code == kTooFewPeers) return ClusterError::Kind::unreachable;
  const bool is_transient = status >= 500 || status == kTooManyRequests ||
                            std::ranges::find(kTransient, code) != kTransient.end();
  return is_transient ? ClusterError::Kind::timeout : ClusterError::Kind::refused;
}

bool is_storage_full(int code, std::string_view description) {
  const auto says = [&](std::string_view words) {
    return description.find(words) != std::string_view::npos;
  };
  if (code == kTooFewPeers) return says("insufficient storage");
  if (code == kStoreFailed) return says("maximum bytes exceeded") || says("no space left");
  return code == kAccountIsFull || code == kServerIsFull || code == kCannotReserve;
}

// Limits for each number of replicas count one copy, and those for the whole account all copies.
// Half is left for streams that are added later.
std::uint64_t share_of(const Value& account, const StreamSpec& spec) {
  const unsigned replicas = spec.replicas;
  const Value& tier = object_at(object_at(account, "tiers"), fmt::format("R{}", replicas));
  const Value& limits = object_at(tier.empty() ? account : tier, "limits");
  const std::uint64_t storage = number_at(limits, "max_storage") / (tier.empty() ? replicas : 1);
  const std::uint64_t share = (storage > 0 ? storage : kStorageWithoutLimit) / 2 / spec.one_of;
  const std::uint64_t largest = number_at(limits, "storage_max_stream_bytes");
  return largest > 0 ? std::min(share, largest) : share;
}

std::string message_id_in(const std::string& headers) {
  constexpr std::string_view kName = "\r\nNats-Msg-Id:";
  const std::size_t name = headers.find(kName);
  if (name == std::string::npos) return {};
  const auto start = std::min(headers.find_first_not_of(' ', name + kName.size()), headers.size());
  return headers.substr(start, headers.find('\r', start) - start);
}

std::string description_of(const StreamSpec& spec) {
  return fmt::format("Spillway {}, format {}", spec.purpose, spec.format);
}

Value config_of(const StreamSpec& spec) {
  Value config{{"name", spec.name},
               {"subjects", spec.subjects},
               {"num_replicas", spec.replicas},
               {"description", description_of(spec)},
               {"storage", "file"}};
  config.update(spec.extra_config);
  return config;
}

// A single nats-server 2.9.10 reports a stream before its files exist, and crashes if the stream is
// read then. The creation time is set together with the files.
bool is_being_created(const Value& info) {
  return wamp::text_at(info, "created").starts_with("0001-");
}

ApiError still_being_created(const std::string& stream) {
  return {{ClusterError::Kind::timeout, "the stream " + stream + " is still being made"}};
}

bool uses_storage(std::string_view api) {
  return api.starts_with("STREAM.MSG.") || api.starts_with("STREAM.UPDATE.");
}

// Stream names have no dots.
std::string stream_in(const std::string& api) { return api.substr(api.rfind('.') + 1); }

ApiResult compared_with(const StreamSpec& spec, ApiResult info) {
  if (!info) {
    ApiError error = info.error();
    if (error.code == 0) return error;
    error.cause.message = fmt::format("cannot have the stream {} with replicas = {}: {}", spec.name,
                                      spec.replicas, error.cause.message);
    // Another node has just created the stream, or is creating it.
    if (error.code == kStreamNameInUse || error.code == kNoSuchStream)
      error.cause.kind = ClusterError::Kind::timeout;
    return error;
  }
  if (is_being_created(*info)) return still_being_created(spec.name);
  const Value& config = object_at(*info, "config");
  if (const std::string found = wamp::text_at(config, "description");
      found != description_of(spec)) {
    return ApiError{{ClusterError::Kind::refused,
                     fmt::format("the stream {} holds {}, but this version knows {}", spec.name,
                                 quote(found), quote(description_of(spec)))}};
  }
  if (const std::uint64_t found = number_at(config, "num_replicas"); found != spec.replicas) {
    return ApiError{{ClusterError::Kind::refused,
                     fmt::format("the stream {} has replicas = {}, but this node has replicas = {}",
                                 spec.name, found, spec.replicas)}};
  }
  return info;
}

}  // namespace

std::uint64_t number_at(const Value& object, std::string_view key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number_unsigned() ? found->get<std::uint64_t>() : 0;
}

const Value& object_at(const Value& object, std::string_view key) {
  static const Value kEmpty = Value::object();
  const auto found = object.find(key);
  return found != object.end() && found->is_object() ? *found : kEmpty;
}

Expected<Found, ApiError> found_in(const ApiResult& reply) {
  if (!reply && reply.error().code == kNoSuchMessage) return Found{};
  if (!reply) return reply.error();
  const Value& message = object_at(*reply, "message");
  const auto bytes_at = [&](const char* key) {
    return from_base64(wamp::text_at(message, key)).value_or("");
  };
  return Found{{number_at(message, "seq"), wamp::text_at(message, "subject"), bytes_at("data"),
                message_id_in(bytes_at("hdrs")), wamp::text_at(message, "time")}};
}

ApiResult parse_api_reply(std::string_view json) {
  Value reply = Value::parse(json, nullptr, false);
  if (!reply.is_object()) {
    return ApiError{{ClusterError::Kind::timeout, "JetStream answered with " + quote(json)}};
  }
  if (!reply.contains("error")) return reply;
  const Value& error = object_at(reply, "error");
  const int code = static_cast<int>(number_at(error, "err_code"));
  const std::string description = wamp::text_at(error, "description");
  const bool is_full = is_storage_full(code, description);
  return ApiError{{kind_of_api_error(number_at(error, "code"), code),
                   (is_full ? "JetStream's storage is full: " : "JetStream says: ") + description},
                  code,
                  is_full};
}

void JetStream::store(const std::string& subject, std::string_view data, const Headers& headers,
                      Duration timeout, ApiCallback callback, Urgency urgency) {
  auto on_result = [this, callback = std::move(callback)](ApiResult result) {
    detect_full_storage(result, true);
    callback(std::move(result));
  };
  request(subject, data, headers, timeout, std::move(on_result), urgency);
}

void JetStream::request(const std::string& subject, std::string_view data, const Headers& headers,
                        Duration timeout, ApiCallback callback, Urgency urgency) {
  auto on_reply = [calls = std::weak_ptr(calls_), callback = std::move(callback)](
                      Expected<const BusMessage*, ClusterError> reply) {
    if (calls.expired()) return;
    callback(reply ? parse_api_reply((*reply)->data) : ApiError{reply.error()});
  };
  const auto send = urgency == Urgency::urgent ? &Bus::request_urgently : &Bus::request;
  (bus_.*send)(subject, data, headers, timeout, std::move(on_reply));
}

void JetStream::cancel_calls() {
  calls_ = std::make_shared<char>();
  waiting_.clear();
}

// A server that this node has reconnected to may have lost the stream, and any node may be creating
// it again.
bool JetStream::is_known_complete(const std::string& stream) const {
  const auto found = complete_on_.find(stream);
  return found != complete_on_.end() && found->second == bus_.connections();
}

void JetStream::call(const std::string& api, const Value& body, Duration timeout,
                     ApiCallback callback) {
  const std::string stream = stream_in(api);
  if (!uses_storage(api) || (is_known_complete(stream) && !waiting_.contains(stream))) {
    return send_call(api, body, timeout, std::move(callback));
  }
  std::vector<WaitingCall>& waiting = waiting_[stream];
  waiting.push_back({api, body, timeout, std::move(callback)});
  if (waiting.size() > 1) return;
  send_call("STREAM.INFO." + stream, {}, timeout,
            [this, stream](const ApiResult& info) { release_calls(stream, info); });
}

void JetStream::release_calls(const std::string& stream, const ApiResult& info) {
  const std::weak_ptr calls = calls_;
  const auto waiting = waiting_.extract(stream);
  for (auto& [api, body, timeout, callback] : waiting.mapped()) {
    if (calls.expired()) return;
    if (info && !is_being_created(*info)) {
      send_call(api, body, timeout, std::move(callback));
    } else {
      callback(info ? still_being_created(stream) : info.error());
    }
  }
}

void JetStream::send_call(const std::string& api, const Value& body, Duration timeout,
                          ApiCallback callback) {
  request("$JS.API." + api, body.is_null() ? "" : body.dump(), {}, timeout,
          [this, stream = stream_in(api), callback = std::move(callback)](ApiResult result) {
            if (result ? is_being_created(*result) : result.error().code == kNoSuchStream) {
              complete_on_.erase(stream);
            } else if (result && result->contains("created")) {
              complete_on_[stream] = bus_.connections();
            }
            detect_missing_jetstream(result);
            detect_full_storage(result, false);
            callback(std::move(result));
          });
}

void JetStream::detect_missing_jetstream(ApiResult& result) {
  if (result || result.error().cause.kind != ClusterError::Kind::no_responders) {
    absent_since_.reset();
    return;
  }
  const Instant now = timers_.now();
  if (!absent_since_ || now - last_absent_ > kAbsentTimeout) absent_since_ = now;
  last_absent_ = now;
  if (now - *absent_since_ < kAbsentTimeout) return;
  result = ApiError{{ClusterError::Kind::refused,
                     "the NATS server has no JetStream: start nats-server with --jetstream"}};
}

void JetStream::detect_full_storage(ApiResult& result, bool is_write) {
  if (result) {
    if (is_write) full_.reset();
    return;
  }
  ApiError error = result.error();
  if (is_write && error.code == kServerIsFull) full_ = error.cause.message;
  const bool is_silence =
      error.code == 0 && (error.cause.kind == ClusterError::Kind::no_responders ||
                          error.cause.kind == ClusterError::Kind::timeout);
  if (!full_ || !is_silence) return;
  error.cause.message = *full_;
  error.is_full = true;
  result = std::move(error);
}

void JetStream::ensure_stream(const StreamSpec& spec, Duration timeout, ApiCallback callback) {
  const ApiCallback check = [spec, callback = std::move(callback)](ApiResult info) {
    callback(compared_with(spec, std::move(info)));
  };
  call("STREAM.INFO." + spec.name, {}, timeout, [this, spec, timeout, check](ApiResult info) {
    if (info || info.error().code != kNoSuchStream) return check(std::move(info));
    create_stream(spec, timeout, check);
  });
}

void JetStream::create_stream(const StreamSpec& spec, Duration timeout,
                              const ApiCallback& callback) {
  constexpr int kSubjectsOverlap = 10065;
  const std::string ask_for_it = "STREAM.INFO." + spec.name;
  call("STREAM.CREATE." + spec.name, config_of(spec), timeout, [=, this](const ApiResult& made) {
    if (!made && made.error().code == kMaxBytesRequired &&
        !spec.extra_config.contains("max_bytes")) {
      return create_with_share(spec, timeout, callback);
    }
    if (made || made.error().code != kSubjectsOverlap) return callback(made);
    // The overlapping stream may be this same one, just created by another node.
    call(ask_for_it, {}, timeout, [callback, made](const ApiResult& info) {
      callback(!info && info.error().code == kNoSuchStream ? made : info);
    });
  });
}

void JetStream::create_with_share(const StreamSpec& spec, Duration timeout,
                                  const ApiCallback& callback) {
  call("INFO", {}, timeout, [=, this](const ApiResult& account) {
    if (!account) return callback(account);
    create_with_at_most(std::max<std::uint64_t>(share_of(*account, spec), 1), spec, timeout,
                        callback);
  });
}

void JetStream::create_with_at_most(std::uint64_t bytes, StreamSpec spec, Duration timeout,
                                    const ApiCallback& callback) {
  spec.extra_config["max_bytes"] = bytes;
  spec.extra_config["discard"] = "new";
  create_stream(spec, timeout, [=, this](const ApiResult& made) {
    if (made || !made.error().is_full || bytes / 2 < kMinShare) return callback(made);
    create_with_at_most(bytes / 2, spec, timeout, callback);
  });
}

}  // namespace spillway::cluster::nats
