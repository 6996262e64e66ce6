// Helpers for the kinds of flag that several commands share. Main thread only.
#pragma once

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <spillway/client.hpp>
#include <string>
#include <vector>

namespace spillway::cli {

// Refuses an empty value, so that an unset shell variable is not mistaken for an absent flag.
CLI::Option* add_text_flag(CLI::App& command, const std::string& name, const std::string& type,
                           std::string& value, const std::string& description);

// Both accept only values above zero.
CLI::Option* add_duration_flag(CLI::App& command, const std::string& name,
                               std::function<void(std::chrono::milliseconds)> set,
                               const std::string& description);
CLI::Option* add_count_flag(CLI::App& command, const std::string& name, std::uint64_t& count,
                            const std::string& description);

CLI::Option* add_match_flag(CLI::App& command, Match& match);

// Adds a list of positional arguments, and stops CLI11 from splitting one that looks like `[1,2]`.
CLI::Option* add_positional_list(CLI::App& command, const std::string& name,
                                 std::vector<std::string>& words, const std::string& description);

}  // namespace spillway::cli
