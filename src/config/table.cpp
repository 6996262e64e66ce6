#include "config/table.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <sstream>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/overrides.hpp"
#include "config/units.hpp"

namespace spillway::config {
namespace {

std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const bool same = std::tolower(static_cast<unsigned char>(c)) == known[i - 1];
      diagonal =
          std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

std::string describe_value(const toml::node& node) {
  if (const auto* text = node.as_string()) return quote(text->get());
  if (node.is_table()) return "a table";
  if (node.is_array()) return "a list";
  std::ostringstream out;
  node.visit([&](const auto& value) { out << value; });
  return out.str();
}

// Zero needs no unit, and so no quotes either.
std::string_view quantity_in(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  return node.value_exact<std::int64_t>() == 0 ? "0" : "";
}

// The text of a value that `--set` gave without saying what type it has.
std::optional<std::string_view> bare_text_in(const toml::node& node) {
  return is_override(node.source()) ? node.value_exact<std::string_view>() : std::nullopt;
}

// Reads "a,b", and "[a, b]", which is what a shell leaves of ["a", "b"].
std::vector<std::string> split_bare_list(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::string> items;
  std::istringstream in{std::string(text)};
  for (std::string item; std::getline(in >> std::ws, item, ',');) {
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
  }
  return items;
}

}  // namespace

std::string location_of(const toml::source_region& source) {
  if (is_override(source)) return *source.path;
  return fmt::format("{}:{}:{}", source.path ? *source.path : "", source.begin.line,
                     source.begin.column);
}

std::optional<bool> ConfigTable::boolean(std::string_view key) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  if (const auto bare = bare_text_in(*node); bare == "true" || bare == "false")
    return bare == "true";
  if (!node->is_boolean()) refuse_value(key, *node, "true or false");
  return node->value<bool>();
}

std::optional<std::string> ConfigTable::text(std::string_view key) {
  auto value = text_or_empty(key);
  if (value && value->empty()) refuse_value(key, *table_.get(key), "a string that is not empty");
  return value;
}

std::optional<std::string> ConfigTable::text_or_empty(std::string_view key) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  auto value = node->value_exact<std::string>();
  if (!value) refuse_value(key, *node, "a string in quotes");
  if (value->find('\0') != std::string::npos) refuse_value(key, *node, "a string without a NUL");
  return value;
}

std::optional<std::string> ConfigTable::secret(std::string_view key) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  if (auto value = node->value_exact<std::string>(); value && !value->empty()) return value;
  refuse(key, full_name(key) + ": expected a string in quotes that is not empty");
}

std::optional<std::vector<std::string>> ConfigTable::texts(std::string_view key) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  if (const auto bare = bare_text_in(*node)) return split_bare_list(*bare);
  // Omit the value, which may be a URL with a password, or a private key given by mistake.
  if (!node->is_array()) refuse(key, full_name(key) + R"(: expected a list, as in ["a", "b"])");
  std::vector<std::string> values;
  for (const toml::node& item : *node->as_array()) {
    if (!item.is_string()) refuse_value(key, item, "a string in quotes");
    values.push_back(item.as_string()->get());
  }
  return values;
}

std::optional<Value> ConfigTable::dictionary(std::string_view key) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table()) {
    refuse(key, full_name(key) + R"(: expected a dictionary, as in { a = "b" })");
  }
  std::stringstream text;
  text << toml::json_formatter(*node);
  return Value::parse(text);
}

std::optional<std::uint64_t> ConfigTable::integer(std::string_view key, std::uint64_t min,
                                                  std::uint64_t max) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  const auto bare = bare_text_in(*node);
  const auto value = bare ? parse_number<std::int64_t>(*bare) : node->value_exact<std::int64_t>();
  if (!value || std::cmp_less(*value, min) || std::cmp_greater(*value, max)) {
    refuse_value(key, *node,
                 fmt::format("a whole number from {} to {}", min,
                             max == kMaxInteger ? "2^53" : std::to_string(max)));
  }
  return static_cast<std::uint64_t>(*value);
}

std::optional<std::uint64_t> ConfigTable::size(std::string_view key, std::uint64_t min,
                                               std::uint64_t max) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  const auto bytes = parse_size(quantity_in(*node));
  if (!bytes) {
    refuse_value(
        key, *node,
        R"(a size such as "64MiB" or "1.5GB" (in B, kB, MB, GB, TB, KiB, MiB, GiB or TiB))");
  }
  if (*bytes < min || *bytes > max) {
    refuse_value(key, *node, fmt::format("from {} to {}", format_size(min), format_size(max)));
  }
  return bytes;
}

std::optional<ConfigTable::Milliseconds> ConfigTable::duration(std::string_view key,
                                                               Milliseconds min, Milliseconds max) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return std::nullopt;
  const auto time = parse_duration(quantity_in(*node));
  if (!time)
    refuse_value(key, *node, R"(a duration such as "30s" or "1.5h" (in ms, s, m, h or d))");
  if (*time < min || *time > max) {
    refuse_value(key, *node,
                 fmt::format("from {} to {}", format_duration(min), format_duration(max)));
  }
  return time;
}

void ConfigTable::table(std::string_view key, const Section& read) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return;
  refuse_bare_table(key, *node);
  if (!node->is_table()) refuse_value(key, *node, fmt::format("one table, [{}]", full_name(key)));
  read_nested(key, *node->as_table(), read);
}

void ConfigTable::tables(std::string_view key, const Section& read) {
  const toml::node* node = lookup(key);
  if (node == nullptr) return;
  refuse_bare_table(key, *node);
  const auto read_one = [&](const toml::node& item) {
    if (!item.is_table()) refuse_value(key, item, fmt::format("a table, [[{}]]", full_name(key)));
    read_nested(key, *item.as_table(), read);
  };
  if (const auto* list = node->as_array()) {
    std::for_each(list->begin(), list->end(), read_one);
  } else {
    read_one(*node);
  }
}

void ConfigTable::refuse_unknown_keys() const {
  const toml::key* first = nullptr;
  for (const auto& [key, node] : table_) {
    if (std::ranges::find(known_keys_, key.str()) != known_keys_.end()) continue;
    if (first == nullptr || key.source().begin < first->source().begin) first = &key;
  }
  if (first == nullptr) return;
  throw ConfigError(location_of(first->source()),
                    fmt::format("unknown key {}{}: {}", quote(first->str()),
                                name_.empty() ? "" : " in " + name_, hint_for(first->str())));
}

void ConfigTable::refuse_overrides(std::string_view flag) const {
  const std::string assignment = override_within(table_);
  if (assignment.empty()) return;
  throw ConfigError(assignment, fmt::format("it would have no effect, because {} replaces this "
                                            "[[{}]]",
                                            flag, name_));
}

std::string ConfigTable::location(std::string_view key) const {
  const toml::node* node = table_.get(key);
  return location_of(node != nullptr ? node->source() : table_.source());
}

const toml::node* ConfigTable::lookup(std::string_view key) {
  known_keys_.emplace_back(key);
  return table_.get(key);
}

void ConfigTable::read_nested(std::string_view key, const toml::table& table,
                              const Section& read) const {
  ConfigTable inner{table, *this, key};
  read(inner);
  inner.refuse_unknown_keys();
}

std::string ConfigTable::full_name(std::string_view key) const {
  return name_.empty() ? std::string{key} : fmt::format("{}.{}", name_, key);
}

std::string ConfigTable::hint_for(std::string_view unknown_key) const {
  // In TOML, a key that is added at the end of a file falls into the last table.
  for (const ConfigTable* outer = parent_; outer != nullptr; outer = outer->parent_) {
    if (std::ranges::find(outer->known_keys_, unknown_key) == outer->known_keys_.end()) continue;
    if (outer->name_.empty()) return "it belongs at the top of the file, before any table";
    return fmt::format("it belongs directly under [[{}]]", outer->name_);
  }
  const auto distance = [&](const std::string& known) { return edit_distance(unknown_key, known); };
  const auto nearest = std::ranges::min_element(known_keys_, {}, distance);
  if (nearest != known_keys_.end() && distance(*nearest) <= (nearest->size() + 2) / 3) {
    return fmt::format("did you mean {}?", *nearest);
  }
  return fmt::format("expected one of {}", fmt::join(known_keys_, ", "));
}

// Omits the value, which may be a table with a secret and a mistake in it.
void ConfigTable::refuse_bare_table(std::string_view key, const toml::node& node) const {
  if (!bare_text_in(node)) return;
  refuse(
      key,
      fmt::format(
          R"({0} is a table: set one of its keys, as in {0}.KEY=VALUE, or give TOML such as {{ a = "b" }})",
          full_name(key)));
}

void ConfigTable::refuse_value(std::string_view key, const toml::node& node,
                               std::string_view expected) const {
  throw ConfigError(
      location_of(node.source()),
      fmt::format("{}: expected {}, not {}", full_name(key), expected, describe_value(node)));
}

}  // namespace spillway::config
