#include "cluster/nats/jetstream.hpp"

#include <algorithm>
#include <array>

#include "policy/log.hpp"
#include "wamp/options.hpp"
#include "wamp/text.hpp"

namespace spillway::cluster::nats {
namespace {

// Servers that are starting or stopping have no listener for a moment either.
constexpr std::chrono::seconds kAbsentForGood{4};

Trouble::Kind kind_of_api_error(std::uint64_t status, int code) {
  constexpr int kTooFewPeers = 10005;
  // Off for the account, no storage left, a bad configuration, replicas on a lone server, off.
  constexpr std::array kForGood{10039, 10047, 10052, 10074, 10076};
  if (std::ranges::find(kForGood, code) != kForGood.end()) return Trouble::Kind::refused;
  if (code == kTooFewPeers) return Trouble::Kind::unreachable;
  return status >= 500 ? Trouble::Kind::timeout : Trouble::Kind::refused;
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
  config.update(spec.more);
  return config;
}

// A lone nats-server 2.9.10 shows a stream before it has its files, and crashes if it is read then.
// The time of creation is set together with them.
bool is_half_made(const Value& info) { return wamp::text_at(info, "created").starts_with("0001-"); }

ApiResult compared_with(const StreamSpec& spec, ApiResult info) {
  if (!info) {
    ApiError error = info.error();
    if (error.code == 0) return error;
    error.trouble.message = fmt::format("cannot have the stream {} with replicas = {}: {}",
                                        spec.name, spec.replicas, error.trouble.message);
    // Another node has just made it, or is making it.
    if (error.code == kStreamNameInUse || error.code == kNoSuchStream)
      error.trouble.kind = Trouble::Kind::timeout;
    return error;
  }
  if (is_half_made(*info)) {
    return ApiError{{Trouble::Kind::timeout, "the stream " + spec.name + " is still being made"}};
  }
  const Value& config = object_at(*info, "config");
  if (const std::string found = wamp::text_at(config, "description");
      found != description_of(spec)) {
    return ApiError{{Trouble::Kind::refused,
                     fmt::format("the stream {} holds {}, but this version knows {}", spec.name,
                                 quote(found), quote(description_of(spec)))}};
  }
  if (const std::uint64_t found = number_at(config, "num_replicas"); found != spec.replicas) {
    return ApiError{{Trouble::Kind::refused,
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

std::optional<std::string> stored_data(const Value& reply) {
  return wamp::from_base64(wamp::text_at(object_at(reply, "message"), "data"));
}

std::string stored_id(const Value& reply) {
  constexpr std::string_view kName = "\r\nNats-Msg-Id:";
  const std::string headers =
      wamp::from_base64(wamp::text_at(object_at(reply, "message"), "hdrs")).value_or("");
  const std::size_t name = headers.find(kName);
  if (name == std::string::npos) return {};
  const std::size_t start =
      std::min(headers.find_first_not_of(' ', name + kName.size()), headers.size());
  return headers.substr(start, headers.find('\r', start) - start);
}

ApiResult parse_api_reply(std::string_view json) {
  Value reply = Value::parse(json, nullptr, false);
  if (!reply.is_object()) {
    return ApiError{{Trouble::Kind::timeout, "JetStream answered with " + quote(json)}};
  }
  if (!reply.contains("error")) return reply;
  const Value& error = object_at(reply, "error");
  const int code = static_cast<int>(number_at(error, "err_code"));
  return ApiError{{kind_of_api_error(number_at(error, "code"), code),
                   "JetStream says: " + wamp::text_at(error, "description")},
                  code};
}

void JetStream::store(const std::string& subject, std::string_view data, const Headers& headers,
                      Duration timeout, ApiAnswer answer) {
  bus_.request(subject, data, headers, timeout,
               [calls = std::weak_ptr(calls_),
                answer = std::move(answer)](Expected<const BusMessage*, Trouble> reply) {
                 if (calls.expired()) return;
                 answer(reply ? parse_api_reply((*reply)->data) : ApiError{reply.error()});
               });
}

void JetStream::call(const std::string& api, const Value& body, Duration timeout,
                     ApiAnswer answer) {
  store("$JS.API." + api, body.is_null() ? "" : body.dump(), {}, timeout,
        [this, answer = std::move(answer)](ApiResult result) {
          judge_absence(result);
          answer(std::move(result));
        });
}

void JetStream::judge_absence(ApiResult& result) {
  if (result || result.error().trouble.kind != Trouble::Kind::nobody) {
    absent_since_.reset();
    return;
  }
  const Instant now = timers_.now();
  if (!absent_since_ || now - last_absent_ > kAbsentForGood) absent_since_ = now;
  last_absent_ = now;
  if (now - *absent_since_ < kAbsentForGood) return;
  result = ApiError{{Trouble::Kind::refused,
                     "the NATS server has no JetStream: start nats-server with --jetstream"}};
}

void JetStream::ensure_stream(const StreamSpec& spec, Duration timeout, ApiAnswer answer) {
  const ApiAnswer check = [spec, answer = std::move(answer)](ApiResult info) {
    answer(compared_with(spec, std::move(info)));
  };
  call("STREAM.INFO." + spec.name, {}, timeout, [this, spec, timeout, check](ApiResult info) {
    if (info || info.error().code != kNoSuchStream) return check(std::move(info));
    create_stream(spec, timeout, check);
  });
}

void JetStream::create_stream(const StreamSpec& spec, Duration timeout, const ApiAnswer& answer) {
  constexpr int kSubjectsOverlap = 10065;
  const std::string ask_for_it = "STREAM.INFO." + spec.name;
  call("STREAM.CREATE." + spec.name, config_of(spec), timeout, [=, this](const ApiResult& made) {
    if (made || made.error().code != kSubjectsOverlap) return answer(made);
    // Its rival may be the same stream, as another node has just made it.
    call(ask_for_it, {}, timeout, [answer, made](const ApiResult& info) {
      answer(!info && info.error().code == kNoSuchStream ? made : info);
    });
  });
}

}  // namespace spillway::cluster::nats
