// A validating reader for one TOML table. Reading a key marks it as known, so a section needs one
// line per key. Every method throws ConfigError for an invalid value.
#pragma once

#include <toml++/toml.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <spillway/value.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/expected.hpp"

namespace spillway::config {

class ConfigError : public std::runtime_error {
 public:
  // `location` is "FILE:LINE:COLUMN" or "--set KEY", or empty for a value from elsewhere.
  ConfigError(const std::string& location, const std::string& cause)
      : std::runtime_error(location.empty() ? cause : location + ": " + cause) {}
};

std::string location_of(const toml::source_region& source);

class ConfigTable {
 public:
  using Milliseconds = std::chrono::milliseconds;
  using Section = std::function<void(ConfigTable&)>;

  static constexpr std::uint64_t kMaxInteger = std::uint64_t{1} << 53;
  static constexpr Milliseconds kMaxDuration = std::chrono::days{3650};

  explicit ConfigTable(const toml::table& root) : table_(root) {}

  // These return nullopt if the key is absent.
  std::optional<bool> boolean(std::string_view key);
  std::optional<std::string> text(std::string_view key);
  std::optional<std::string> text_or_empty(std::string_view key);
  // Errors omit the value.
  std::optional<std::string> secret(std::string_view key);
  std::optional<std::vector<std::string>> texts(std::string_view key);
  // Reads a table with arbitrary keys. Errors omit the value.
  std::optional<Value> dictionary(std::string_view key);
  std::optional<std::uint64_t> integer(std::string_view key, std::uint64_t min,
                                       std::uint64_t max = kMaxInteger);
  std::optional<std::uint64_t> size(std::string_view key, std::uint64_t min,
                                    std::uint64_t max = kMaxInteger);
  std::optional<Milliseconds> duration(std::string_view key, Milliseconds min,
                                       Milliseconds max = kMaxDuration);
  template <class T>
  std::optional<T> parsed(std::string_view key, Expected<T> (*parse)(std::string_view)) {
    const auto source = text(key);
    if (!source) return std::nullopt;
    Expected<T> value = parse(*source);
    if (!value) refuse(key, value.error().message);
    return std::move(*value);
  }

  // These call `read` on the [table], or on every [[table]], and then reject unknown keys in it.
  void table(std::string_view key, const Section& read);
  void tables(std::string_view key, const Section& read);

  // Call this before checking keys against each other, so that a misspelt key is reported as such
  // and not as missing.
  void refuse_unknown_keys() const;

  // For a table that `flag` replaces. It throws if that would undo a `--set`.
  void refuse_overrides(std::string_view flag) const;

  // The location of the key's value, or of the table if the key is absent.
  std::string location(std::string_view key = {}) const;

  // These throw ConfigError, with the location of the key or of the table.
  [[noreturn]] void refuse(std::string_view key, const std::string& cause) const {
    throw ConfigError(location(key), cause);
  }
  [[noreturn]] void refuse(const std::string& cause) const { refuse({}, cause); }

 private:
  ConfigTable(const toml::table& table, const ConfigTable& parent, std::string_view key)
      : table_(table), parent_(&parent), name_(parent.full_name(key)) {}

  const toml::node* lookup(std::string_view key);
  void read_nested(std::string_view key, const toml::table& table, const Section& read) const;
  std::string full_name(std::string_view key) const;
  std::string hint_for(std::string_view unknown_key) const;
  void refuse_bare_table(std::string_view key, const toml::node& node) const;
  [[noreturn]] void refuse_value(std::string_view key, const toml::node& node,
                                 std::string_view expected) const;

  const toml::table& table_;
  const ConfigTable* parent_ = nullptr;
  std::string name_;
  std::vector<std::string> known_keys_;
};

// Keeps the default where the key was absent.
template <class Setting, class T>
void assign(Setting& setting, std::optional<T> value) {
  if (value) setting = static_cast<Setting>(std::move(*value));
}

}  // namespace spillway::config
