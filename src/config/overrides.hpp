// Applies `--set KEY=VALUE` to a parsed configuration, before any of it is checked.
#pragma once

#include <toml++/toml.h>

#include <span>
#include <string>

namespace spillway::config {

// A later assignment wins. Throws ConfigError, which names the flag and never repeats its value.
void apply_overrides(std::span<const std::string> assignments, toml::table& root);

// Whether this came from `--set`. Its path is then the flag with its key. A value that was given
// without quotes is a string, and ConfigTable converts it to what its key needs.
bool is_override(const toml::source_region& source);

}  // namespace spillway::config
