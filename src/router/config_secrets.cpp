// Secrets, which a file may give in place or name the source of.
#include <cstdlib>

#include "policy/log.hpp"
#include "router/config_sections.hpp"
#include "router/text_file.hpp"

namespace spillway::router {

std::string read_secret(ConfigTable& table, const std::string& key) {
  auto secret = table.secret(key);
  const auto variable = table.text(key + "_env");
  const auto file = table.text(key + "_file");
  if ((secret && (variable || file)) || (variable && file)) {
    throw ConfigError(table.place(), fmt::format("give one of {0}, {0}_env and {0}_file", key));
  }
  if (variable) {
    const char* value = std::getenv(variable->c_str());  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') return value;
    throw ConfigError(table.place(key + "_env"),
                      fmt::format("{}_env: that environment variable is not set, or empty", key));
  }
  if (!file) return secret.value_or("");

  auto text = read_secret_file(*file);
  if (!text) throw ConfigError(table.place(key + "_file"), text.error().message);
  if (text->empty()) throw ConfigError(table.place(key + "_file"), quote(*file) + " is empty");
  return std::move(*text);
}

}  // namespace spillway::router
