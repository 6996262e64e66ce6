#include "router/tools/flags.hpp"

#include <charconv>
#include <utility>

#include "router/config_units.hpp"

namespace spillway::router::tools {

std::string refuse_empty(const std::string& value) {
  return value.empty() ? "the value is empty" : "";
}

CLI::Option* add_duration_flag(CLI::App& command, const std::string& name,
                               std::function<void(std::chrono::milliseconds)> set,
                               const std::string& description) {
  const auto parse = [name, set = std::move(set)](const std::string& text) {
    const auto duration = parse_duration(text);
    if (!duration || duration->count() <= 0) {
      throw CLI::ValidationError(name, "expected a duration above zero, such as 500ms or 2s");
    }
    set(*duration);
  };
  return command.add_option_function<std::string>(name, parse, description)->type_name("DURATION");
}

CLI::Option* add_count_flag(CLI::App& command, const std::string& name, std::uint64_t& count,
                            const std::string& description) {
  const auto parse = [name, &count](const std::string& text) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    if (error != std::errc{} || end != text.data() + text.size() || count == 0) {
      throw CLI::ValidationError(name, "expected a whole number above zero");
    }
  };
  return command.add_option_function<std::string>(name, parse, description)->type_name("N");
}

CLI::Option* add_words(CLI::App& command, const std::string& name, std::vector<std::string>& words,
                       const std::string& description) {
  // CLI11 splits only words past the expected number, so it is told to expect more than can come.
  constexpr int kMoreThanAny = 1 << 24;
  return command.add_option(name, words, description)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->expected(kMoreThanAny, -1)
      ->allow_extra_args(false)
      ->option_text("...");
}

}  // namespace spillway::router::tools
