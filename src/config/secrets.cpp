// Reads secrets, which are given inline, in an environment variable or in a file.
#include <cstdlib>

#include "base/log.hpp"
#include "config/sections.hpp"
#include "config/text_file.hpp"

namespace spillway::config {

std::string read_secret(ConfigTable& table, const std::string& key) {
  auto secret = table.secret(key);
  const auto variable = table.text(key + "_env");
  const auto file = table.text(key + "_file");
  if ((secret && (variable || file)) || (variable && file)) {
    table.refuse(fmt::format("give one of {0}, {0}_env and {0}_file", key));
  }
  if (variable) {
    const char* value = std::getenv(variable->c_str());  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') return value;
    table.refuse(key + "_env",
                 fmt::format("{}_env: that environment variable is not set, or empty", key));
  }
  if (!file) return secret.value_or("");

  auto text = read_secret_file(*file);
  if (!text) table.refuse(key + "_file", text.error().message);
  if (text->empty()) table.refuse(key + "_file", quote(*file) + " is empty");
  return std::move(*text);
}

}  // namespace spillway::config
