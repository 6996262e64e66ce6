// The kinds of flag that several commands have. For the main thread.
#pragma once

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace spillway::router::tools {

// A check for CLI11, so that an unset shell variable does not pass for an absent flag.
std::string refuse_empty(const std::string& value);

// Both take only what is above zero.
CLI::Option* add_duration_flag(CLI::App& command, const std::string& name,
                               std::function<void(std::chrono::milliseconds)> set,
                               const std::string& description);
CLI::Option* add_count_flag(CLI::App& command, const std::string& name, std::uint64_t& count,
                            const std::string& description);

// A list of words, which CLI11 would otherwise split where one looks like `[1,2]`.
CLI::Option* add_words(CLI::App& command, const std::string& name, std::vector<std::string>& words,
                       const std::string& description);

}  // namespace spillway::router::tools
