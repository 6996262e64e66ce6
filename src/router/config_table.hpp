// Reads one table of the configuration. Asking for a key is what makes it known, so a section is
// one line for each key. Every method throws ConfigError for a wrong value.
#pragma once

#include <toml++/toml.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wamp/expected.hpp"

namespace spillway::router {

class ConfigError : public std::runtime_error {
 public:
  // `place` is "FILE:LINE:COLUMN", or empty for what no file says.
  ConfigError(const std::string& place, const std::string& cause)
      : std::runtime_error(place.empty() ? cause : place + ": " + cause) {}
};

std::string place_of(const toml::source_region& source);

class ConfigTable {
 public:
  using Milliseconds = std::chrono::milliseconds;
  using Section = std::function<void(ConfigTable&)>;

  static constexpr std::uint64_t kLargest = std::uint64_t{1} << 53;
  static constexpr Milliseconds kLongest = std::chrono::days{3650};

  explicit ConfigTable(const toml::table& root) : table_(root) {}

  // Each gives nothing where the key is absent.
  std::optional<bool> boolean(std::string_view key);
  std::optional<std::string> text(std::string_view key);
  std::optional<std::string> text_or_empty(std::string_view key);
  // An error does not show the value.
  std::optional<std::string> secret(std::string_view key);
  std::optional<std::vector<std::string>> texts(std::string_view key);
  std::optional<std::uint64_t> integer(std::string_view key, std::uint64_t min,
                                       std::uint64_t max = kLargest);
  std::optional<std::uint64_t> size(std::string_view key, std::uint64_t min,
                                    std::uint64_t max = kLargest);
  std::optional<Milliseconds> duration(std::string_view key, Milliseconds min,
                                       Milliseconds max = kLongest);
  template <class T>
  std::optional<T> parsed(std::string_view key, Expected<T> (*parse)(std::string_view)) {
    const auto source = text(key);
    if (!source) return std::nullopt;
    Expected<T> value = parse(*source);
    if (!value) throw ConfigError(place(key), value.error().message);
    return std::move(*value);
  }

  // Each has `read` take the [table], or every [[table]], and then refuses what it left.
  void table(std::string_view key, const Section& read);
  void tables(std::string_view key, const Section& read);

  // A section calls this itself before it checks keys against each other, as a misspelt key
  // explains more than its absence does.
  void refuse_unknown_keys() const;

  // Of the key's value, or of the table where it has no such key.
  std::string place(std::string_view key = {}) const;

 private:
  ConfigTable(const toml::table& table, const ConfigTable& parent, std::string_view key)
      : table_(table), parent_(&parent), name_(parent.full_name(key)) {}

  const toml::node* ask_for(std::string_view key);
  void enter(std::string_view key, const toml::table& table, const Section& read) const;
  std::string full_name(std::string_view key) const;
  std::string advice_on(std::string_view unknown_key) const;
  [[noreturn]] void refuse(std::string_view key, const toml::node& node,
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

}  // namespace spillway::router
