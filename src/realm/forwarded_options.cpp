#include "realm/forwarded_options.hpp"

#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::realm {

std::optional<WampError> check_flags(const Value& options,
                                     std::initializer_list<const char*> keys) {
  if (options.is_null()) return std::nullopt;
  for (const char* key : keys) {
    const Value* flag = wamp::find(options, key);
    if (flag != nullptr && !flag->is_boolean()) {
      return WampError{error::kInvalidArgument, std::string(key) + " must be true or false"};
    }
  }
  return std::nullopt;
}

std::optional<WampError> check_unsharded(const Value& options) {
  if (options.is_null()) return std::nullopt;
  for (const char* key : {"nkey", "rkey", "runmode", "runon"}) {
    if (wamp::find(options, key) == nullptr) continue;
    return WampError{error::kInvalidArgument,
                     std::string(key) + " is not supported: this router has no sharding"};
  }
  return std::nullopt;
}

std::optional<WampError> check_call_options(const Value& options) {
  if (!options.is_object()) return std::nullopt;
  for (const auto& [key, value] : options.get_ref<const Value::object_t&>()) {
    const bool excludes_nobody = key.starts_with("exclude") && value.empty();
    if (!is_filter_option(key) || value.is_null() || excludes_nobody) continue;
    return WampError{error::kInvalidArgument,
                     quote(key) + " is not supported in a CALL: only a PUBLISH has an audience"};
  }
  return check_unsharded(options);
}

Expected<RecipientFilter, WampError> check_publish_options(const Value& options) {
  if (auto refusal = check_flags(options, {"acknowledge", "exclude_me", "disclose_me", "retain"})) {
    return std::move(*refusal);
  }
  if (auto refusal = check_unsharded(options)) return std::move(*refusal);
  auto filter = RecipientFilter::from(options);
  if (!filter) return WampError{error::kInvalidArgument, filter.error().message};
  return std::move(*filter);
}

[[gnu::noinline]] void disclose(const Session& sender, const std::string& as, Value& details) {
  details[as] = sender.id;
  details[as + "_authid"] = sender.identity.authid;
  details[as + "_authrole"] = sender.identity.authrole;
}

void forward_transaction_hash(const Value& options, Value& details) {
  const Value* hash = options.is_null() ? nullptr : wamp::find(options, "transaction_hash");
  // Autobahn ends its session if the hash is not a string.
  if (hash != nullptr && hash->is_string()) details["transaction_hash"] = *hash;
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
