#include "realm/forwarded_options.hpp"

#include "wamp/options.hpp"

namespace spillway::realm {

std::optional<Refusal> check_flags(const Value& options, std::initializer_list<const char*> keys) {
  if (options.is_null()) return std::nullopt;
  for (const char* key : keys) {
    const Value* flag = wamp::find(options, key);
    if (flag != nullptr && !flag->is_boolean()) {
      return Refusal{error::kInvalidArgument, std::string(key) + " must be true or false"};
    }
  }
  return std::nullopt;
}

Expected<Audience, Refusal> check_publish_options(const Value& options) {
  if (auto refusal = check_flags(options, {"acknowledge", "exclude_me", "disclose_me", "retain"})) {
    return std::move(*refusal);
  }
  auto audience = Audience::from(options);
  if (!audience) return Refusal{error::kInvalidArgument, audience.error().message};
  return std::move(*audience);
}

[[gnu::noinline]] void disclose(const Session& sender, const std::string& as, Value& details) {
  details[as] = sender.id;
  details[as + "_authid"] = sender.identity.authid;
  details[as + "_authrole"] = sender.identity.authrole;
}

bool uses_passthru(const Value& options) {
  return !options.is_null() && wamp::find(options, "ppt_scheme") != nullptr;
}

std::string passthru_not_announced(std::string_view message_name) {
  return std::string(message_name) +
         " has a ppt_scheme, but HELLO did not announce payload_passthru_mode";
}

bool forward_passthru(const Value& options, Value& details) {
  if (!uses_passthru(options)) return false;
  for (const char* key : {"ppt_scheme", "ppt_serializer", "ppt_cipher", "ppt_keyid"}) {
    if (const Value* value = wamp::find(options, key)) details[key] = *value;
  }
  return true;
}

}  // namespace spillway::realm
