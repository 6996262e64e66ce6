// The `spillway` program's client commands, `verify` and `import`. Main thread only.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "cli/status.hpp"

namespace spillway::cli {

// Runs once the flags are parsed. It may throw CommandExit, or the client's Error.
using Run = std::function<Status()>;

// Each gives `command` its description, flags and examples. command_line.cpp names them.
Run define_pub(CLI::App& command);
Run define_sub(CLI::App& command);
Run define_call(CLI::App& command);
Run define_top(CLI::App& command);
Run define_stream(CLI::App& command);
Run define_verify(CLI::App& command);
Run define_import(CLI::App& command);  // only in a build with the cluster

}  // namespace spillway::cli
