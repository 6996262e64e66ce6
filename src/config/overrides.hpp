// Applies `--set KEY=VALUE` to a parsed configuration, before any of it is checked.
#pragma once

#include <toml++/toml.h>

#include <span>
#include <string>

namespace spillway::config {

// A later assignment wins. Throws ConfigError, which names the flag and never repeats its value.
void apply_overrides(std::span<const std::string> assignments, toml::table& root);

// Lets the assignments reach what --listen or --realm adds to a file that has no such tables: each
// of the flag's values becomes the `key` of one [[table]].
void add_tables_for_flags(std::string_view table, std::string_view key,
                          std::span<const std::string> values,
                          std::span<const std::string> assignments, toml::table& root);

// The flag of one override in this table or below it, or nothing.
std::string override_within(const toml::table& table);

// Whether this came from `--set`. Its path is then the flag with its key. A value that was given
// without quotes is a string, and ConfigTable converts it to what its key needs.
bool is_override(const toml::source_region& source);

}  // namespace spillway::config
