// The commands under `spillway stream`, and what they share. Main thread only.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <optional>
#include <spillway/client.hpp>
#include <string>

#include "cli/cli_connection.hpp"
#include "cli/commands.hpp"

namespace spillway::cli {

struct StreamFlags {
  ConnectionFlags connection;
  std::string stream;
  std::string topic;  // empty: all
  Match match = Match::exact;
};

// Adds --topic and --match.
void add_filter_flags(CLI::App& command, StreamFlags& flags);
// Unlike a count, a sequence may be zero.
void add_after_flag(CLI::App& command, std::optional<std::uint64_t>& after,
                    const std::string& description);

// Such as "3 events are missing from sequence 17 on: corrupt".
std::string describe_gap(const Gap& gap);

// The result of spillway.stream.list. Throws Error.
Value list_streams(CliConnection& connection, const ConnectionFlags& flags,
                   std::uint64_t max_queues);

Run define_stream_tail(CLI::App& command);
Run define_stream_export(CLI::App& command);
Run define_stream_load(CLI::App& command);

}  // namespace spillway::cli
