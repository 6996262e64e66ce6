#include "wamp/messages/options.hpp"

#include <cmath>

#include "wamp/messages/ids.hpp"

namespace spillway::wamp {

const Value* find(const Value& dictionary, std::string_view key) {
  if (!dictionary.is_object()) return nullptr;
  const auto& entries = dictionary.get_ref<const Value::object_t&>();
  const auto found = entries.find(key);
  return found == entries.end() || found->second.is_null() ? nullptr : &found->second;
}

const Value& member(const Value& dictionary, std::string_view key) {
  static const Value kAbsent;
  const Value* found = find(dictionary, key);
  return found == nullptr ? kAbsent : *found;
}

std::string text_at(const Value& dictionary, std::string_view key) {
  const Value& text = member(dictionary, key);
  return text.is_string() ? text.get<std::string>() : "";
}

std::optional<std::uint64_t> as_uint(const Value& value) {
  if (value.is_number_integer()) {
    // A negative value wraps to far above the limit.
    const auto count = value.get<std::uint64_t>();
    if (count <= kMaxId) return count;
  } else if (value.is_number_float()) {
    const auto real = value.get<double>();
    if (real >= 0 && real <= static_cast<double>(kMaxId) && std::trunc(real) == real) {
      return static_cast<std::uint64_t>(real);
    }
  }
  return std::nullopt;
}

std::uint64_t uint_at(const Value& dictionary, std::string_view key) {
  return as_uint(member(dictionary, key)).value_or(0);
}

Value role_with(std::initializer_list<const char*> features) {
  Value role;
  for (const char* feature : features) role["features"][feature] = true;
  return role;
}

bool announces(const Value& roles, std::string_view role, std::string_view feature) {
  return is_set(member(member(roles, role), "features"), feature);
}

Expected<Match> match_of(const Value& options) {
  const Value* name = find(options, "match");
  if (name == nullptr) return Match::exact;
  const auto match = name->is_string() ? match_named(name->get<std::string>()) : std::nullopt;
  if (match) return *match;
  return Failure{"match must be exact, prefix or wildcard"};
}

}  // namespace spillway::wamp
