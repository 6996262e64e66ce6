// Reads options, details and arguments as loosely as stock clients need.
#pragma once

#include <cstdint>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "wamp/uri.hpp"

namespace spillway::wamp {

// Null where `dictionary` is not one, or where the key is absent or holds null.
const Value* find(const Value& dictionary, std::string_view key);

// Empty where the key is absent, or holds anything but text.
std::string text_at(const Value& dictionary, std::string_view key);

// A non-negative integer, or a whole-valued float, up to 2^53.
std::optional<std::uint64_t> as_count(const Value& value);

// The `match` of a subscription's or a registration's options.
Expected<Match> match_of(const Value& options);

// Whether the key holds `true`.
inline bool is_set(const Value& dictionary, std::string_view key) {
  const Value* value = dictionary.is_null() ? nullptr : find(dictionary, key);
  return value != nullptr && value->is_boolean() && value->get<bool>();
}

}  // namespace spillway::wamp
