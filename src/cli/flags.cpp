#include "cli/flags.hpp"

#include <utility>

#include "base/text.hpp"
#include "client/streams/procedures.hpp"
#include "config/units.hpp"

namespace spillway::cli {

CLI::Option* add_text_flag(CLI::App& command, const std::string& name, const std::string& type,
                           std::string& value, const std::string& description) {
  const auto refuse_empty = [](const std::string& text) -> std::string {
    return text.empty() ? "the value is empty" : "";
  };
  return command.add_option(name, value, description)->type_name(type)->check(refuse_empty);
}

CLI::Option* add_duration_flag(CLI::App& command, const std::string& name,
                               std::function<void(std::chrono::milliseconds)> set,
                               const std::string& description) {
  const auto parse = [name, set = std::move(set)](const std::string& text) {
    const auto duration = config::parse_duration(text);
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
    count = parse_number<std::uint64_t>(text).value_or(0);
    if (count == 0) throw CLI::ValidationError(name, "expected a whole number above zero");
  };
  return command.add_option_function<std::string>(name, parse, description)->type_name("N");
}

CLI::Option* add_match_flag(CLI::App& command, Match& match) {
  const auto set = [&match](const std::string& name) { match = client::match_named(name); };
  return command
      .add_option_function<std::string>("--match", set, "exact (default), prefix or wildcard")
      ->type_name("HOW")
      ->check(CLI::IsMember({"exact", "prefix", "wildcard"}).description(""));
}

CLI::Option* add_positional_list(CLI::App& command, const std::string& name,
                                 std::vector<std::string>& words, const std::string& description) {
  // CLI11 splits only arguments beyond the expected number, so expect more than can ever be given.
  constexpr int kMoreThanAny = 1 << 24;
  return command.add_option(name, words, description)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->expected(kMoreThanAny, -1)
      ->allow_extra_args(false)
      ->option_text("...");
}

}  // namespace spillway::cli
