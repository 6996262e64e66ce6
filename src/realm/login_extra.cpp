#include "realm/login_extra.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/log.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/payload.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::realm {
namespace {

constexpr std::size_t kCostOfValue = 32;
constexpr std::size_t kMaxSharedDepth = 8;

// Only the router may set these for a session.
constexpr std::array<std::string_view, 5> kIdentityKeys{"session", "authid", "authrole",
                                                        "authmethod", "authprovider"};

std::size_t cost_of(const Value& value) {
  std::size_t bytes = kCostOfValue;
  if (value.is_string()) return bytes + value.get_ref<const std::string&>().size();
  if (value.is_binary()) return bytes + value.get_binary().size();
  if (value.is_array()) {
    for (const Value& item : value) bytes += cost_of(item);
  } else if (value.is_object()) {
    for (const auto& [key, item] : value.items()) bytes += key.size() + cost_of(item);
  }
  return bytes;
}

bool is_deeper_than(const Value& value, std::size_t levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::any_of(value.begin(), value.end(), [&](const Value& item) {
           return is_deeper_than(item, levels - 1);
         });
}

bool is_scalar(const Value& value) {
  return value.is_string() || value.is_number() || value.is_boolean();
}

void add_attributes(Value& attributes, const Value& dictionary) {
  if (!dictionary.is_object()) return;
  for (const auto& [name, value] : dictionary.items()) {
    if (std::ranges::find(kIdentityKeys, name) != kIdentityKeys.end()) continue;
    if (is_scalar(value) ||
        (value.is_array() && std::all_of(value.begin(), value.end(), is_scalar))) {
      attributes[name] = value;
    }
  }
}

}  // namespace

bool exceeds_extra_limit(const Value& extra) { return cost_of(extra) > kMaxExtraBytes; }

std::optional<Failure> check_claims(const Value& claims) {
  if (!wamp::is_dictionary(claims)) return Failure{"claims must be a dictionary"};
  if (is_deeper_than(claims, kMaxSharedDepth)) {
    return Failure{fmt::format("claims may have {} levels", kMaxSharedDepth)};
  }
  if (!exceeds_extra_limit(claims)) return std::nullopt;
  return Failure{fmt::format("claims may have {} bytes, with {} for each value beside its text",
                             kMaxExtraBytes, kCostOfValue)};
}

void set_extra(Session& session, Value extra) {
  session.attributes = nullptr;
  add_attributes(session.attributes, extra);
  session.authextra = std::move(extra);
}

Value extra_without_resume(const Value& hello) {
  Value extra = wamp::member(hello, "authextra");
  if (extra.is_object()) {
    extra.erase("resume");
    extra.erase("resume_after");
  }
  return extra;
}

std::optional<WampError> set_extra_from_hello(Session& session, const Value& hello) {
  Value extra = extra_without_resume(hello);
  if (extra.is_object()) extra.erase("slow_client");
  set_extra(session, extra.is_object() && !extra.empty() ? std::move(extra) : Value());
  // nexus clients put their attributes beside authextra.
  add_attributes(session.attributes, hello);
  if (session.attributes.is_object()) {
    session.attributes.erase("authmethods");
    if (session.attributes.empty()) session.attributes = nullptr;
  }
  if (!exceeds_extra_limit(session.authextra) && !exceeds_extra_limit(session.attributes)) {
    return std::nullopt;
  }
  return WampError{
      error::kLimitExceeded,
      fmt::format("HELLO's authextra and other details may have {} bytes", kMaxExtraBytes)};
}

const Value& shared_extra(const Session& session) {
  static const Value kWithheld;
  const Value& extra = session.authextra;
  if (extra.is_null() || exceeds_extra_limit(extra) || is_deeper_than(extra, kMaxSharedDepth)) {
    return kWithheld;
  }
  const bool suits_all = std::ranges::all_of(wamp::kSerializers, [&](Serializer serializer) {
    return wamp::OwnedPayload::from({}, extra, serializer).has_value();
  });
  return suits_all ? extra : kWithheld;
}

}  // namespace spillway::realm
