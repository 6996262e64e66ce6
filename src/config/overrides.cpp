#include "config/overrides.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/table.hpp"

namespace spillway::config {
namespace {

constexpr std::string_view kSetFlag = "--set ";

// A key, or in brackets the number or the name of one of several tables.
struct PathStep {
  std::string_view text;
  bool is_bracketed = false;
};

// Empty unless the key is like "a.b", "a.0.b" or "a[any.name].b".
std::vector<PathStep> split_key(std::string_view key) {
  constexpr std::string_view kKeyCharacters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  std::vector<PathStep> steps;
  for (;;) {
    const std::size_t size = std::min(key.find_first_not_of(kKeyCharacters), key.size());
    if (size == 0) return {};
    steps.push_back({key.substr(0, size)});
    key.remove_prefix(size);
    if (key.starts_with('[')) {
      const std::size_t end = key.find(']');
      if (end == std::string_view::npos) return {};
      steps.push_back({key.substr(1, end - 1), true});
      key.remove_prefix(end + 1);
    }
    if (key.empty()) return steps;
    if (!key.starts_with('.')) return {};
    key.remove_prefix(1);
  }
}

bool is_named(const toml::node& item, std::string_view name) {
  const toml::node_view table(item);
  return table["name"].value<std::string_view>() == name ||
         table["authid"].value<std::string_view>() == name;
}

class Override {
 public:
  Override(std::string_view key, std::string_view value)
      : flag_(std::string(kSetFlag) + std::string(key)), value_(value) {}

  void apply(std::span<const PathStep> steps, toml::table& root) const {
    toml::table* table = &root;
    while (steps.size() > 1 && !(steps.size() == 2 && steps[1].is_bracketed)) {
      table = &descend(*table, steps);
    }
    if (steps.size() > 1) refuse("expected a key after the brackets");
    toml::table parsed = parse_value();
    put(*table, steps.front().text, parsed);
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const { throw ConfigError(flag_, cause); }

  // Only the parser can give a node its source. The result has the one key "v".
  toml::table parse(std::string_view value) const {
    return toml::parse("v = " + std::string(value), std::string_view(flag_));
  }

  toml::table parse_value() const {
    if (!is_utf8(value_)) refuse("expected UTF-8 text");
    if (value_.find_first_of("\"'[{") == 0) {
      try {
        if (toml::table parsed = parse(value_); parsed.size() == 1) return parsed;
      } catch (const toml::parse_error&) {
        // It is a string that merely starts like TOML, or a list whose quotes the shell has taken.
      }
    }
    toml::table parsed = parse("''");
    parsed["v"].ref<std::string>() = value_;
    return parsed;
  }

  static toml::node& put(toml::table& table, std::string_view name, toml::table& parsed) {
    toml::node& value = *parsed.get("v");
    toml::key key(name, value.source());
    table.erase(name);
    value.visit([&](auto& node) { table.insert(std::move(key), std::move(node)); });
    return *table.get(name);
  }

  // Consumes the steps that lead to the next table, and creates that if it is missing.
  toml::table& descend(toml::table& table, std::span<const PathStep>& steps) const {
    const std::string_view name = steps.front().text;
    steps = steps.subspan(1);
    const PathStep next = steps.front();
    const auto index = parse_number<std::size_t>(next.text);
    const bool selects = next.is_bracketed || (index && steps.size() > 1);
    toml::node* node = table.get(name);
    if (node == nullptr) {
      toml::table empty = parse(selects ? "[]" : "{}");
      node = &put(table, name, empty);
    }
    if (toml::table* single = node->as_table()) {
      if (!selects && !(steps.size() > 1 && is_named(*single, next.text))) return *single;
      toml::table list = parse("[]");
      list["v"].as_array()->push_back(std::move(*single));
      node = &put(table, name, list);
    }
    toml::array* list = node->as_array();
    if (list == nullptr || !(list->empty() || list->is_array_of_tables())) {
      refuse(fmt::format("{} is a value, and has no keys", name));
    }

    const auto named = std::find_if(list->begin(), list->end(), [&](const toml::node& item) {
      return steps.size() > 1 && is_named(item, next.text);
    });
    if (!selects && named == list->end()) {
      if (list->size() <= 1) return item_at(*list, 0, name);
      refuse(fmt::format(
          "there are {1} [[{0}]] tables: choose one by its number or its name, as in {0}.0.{2}",
          name, list->size(), steps.back().text));
    }
    steps = steps.subspan(1);
    if (index) return item_at(*list, *index, name);
    if (named == list->end()) refuse(fmt::format("no [[{}]] is named {}", name, quote(next.text)));
    return *named->as_table();
  }

  // The number after the last adds a table.
  toml::table& item_at(toml::array& list, std::size_t index, std::string_view name) const {
    if (index > list.size()) {
      refuse(fmt::format("[[{}]] tables count from 0, and a new one has the number {}", name,
                         list.size()));
    }
    if (index == list.size()) list.push_back(std::move(*parse("{}")["v"].as_table()));
    return *list[index].as_table();
  }

  std::string flag_;
  std::string_view value_;
};

}  // namespace

void apply_overrides(std::span<const std::string> assignments, toml::table& root) {
  for (std::size_t index = 0; index < assignments.size(); ++index) {
    const std::string_view assignment = assignments[index];
    const std::size_t equals = assignment.find('=');
    const std::string_view key = assignment.substr(0, equals);
    const std::vector<PathStep> steps = split_key(key);
    // What is no key may be a secret, so the flag is known only by its place.
    if (equals == std::string_view::npos || steps.empty()) {
      throw ConfigError(fmt::format("{}number {}", kSetFlag, index + 1),
                        "expected KEY=VALUE, as in cluster.node=a or listener.0.metrics=false");
    }
    Override(key, assignment.substr(equals + 1)).apply(steps, root);
  }
}

void add_tables_for_flags(std::string_view table, std::string_view key,
                          std::span<const std::string> values,
                          std::span<const std::string> assignments, toml::table& root) {
  const auto is_about_them = [&](const std::string& one) { return one.starts_with(table); };
  if (root.contains(table) || std::ranges::none_of(assignments, is_about_them)) return;
  for (std::size_t index = 0; index < values.size(); ++index) {
    const std::string path = fmt::format("{}.{}.{}", table, index, key);
    Override(path, values[index]).apply(split_key(path), root);
  }
}

std::string override_within(const toml::table& table) {
  std::vector<const toml::node*> unvisited{&table};
  while (!unvisited.empty()) {
    const toml::node& node = *unvisited.back();
    unvisited.pop_back();
    if (is_override(node.source())) return *node.source().path;
    if (const toml::table* inner = node.as_table()) {
      for (const auto& [key, value] : *inner) unvisited.push_back(&value);
    } else if (const toml::array* list = node.as_array()) {
      for (const toml::node& item : *list) unvisited.push_back(&item);
    }
  }
  return {};
}

bool is_override(const toml::source_region& source) {
  return source.path && source.path->starts_with(kSetFlag);
}

}  // namespace spillway::config
