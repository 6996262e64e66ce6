// Reads options, details and arguments as loosely as stock clients need.
#pragma once

#include <cstdint>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "wamp/match/uri.hpp"

namespace spillway::wamp {

// Returns null if `dictionary` is not a dictionary, or if the key is absent or holds null.
const Value* find(const Value& dictionary, std::string_view key);
// Likewise, but returns a null Value.
const Value& member(const Value& dictionary, std::string_view key);

// Returns an empty string if the key is absent or does not hold text.
std::string text_at(const Value& dictionary, std::string_view key);

// PHP writes an empty dictionary as an empty list.
inline bool is_dictionary(const Value& value) {
  return value.is_object() || (value.is_array() && value.empty());
}

// A non-negative integer, or a whole-valued float, up to 2^53.
std::optional<std::uint64_t> as_uint(const Value& value);
// Returns zero if the key is absent or does not hold such a number.
std::uint64_t uint_at(const Value& dictionary, std::string_view key);

// The `match` of a subscription's or a registration's options.
Expected<Match> match_of(const Value& options);

// Whether the key holds `true`.
inline bool is_set(const Value& dictionary, std::string_view key) {
  const Value* value = dictionary.is_null() ? nullptr : find(dictionary, key);
  return value != nullptr && value->is_boolean() && value->get<bool>();
}

// One entry of the `roles` of HELLO or WELCOME, and whether `roles` announces a feature.
Value role_with(std::initializer_list<const char*> features);
bool announces(const Value& roles, std::string_view role, std::string_view feature);

}  // namespace spillway::wamp
