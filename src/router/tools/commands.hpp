// The commands of the `spillway` program besides `serve` and `check`. For the main thread.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "router/tools/status.hpp"

namespace spillway::router::tools {

// Runs once the flags are parsed. It may throw Stop, or the client's Error.
using Run = std::function<Status()>;

// Each gives `command` its description, flags and examples. command_line.cpp names them.
Run define_pub(CLI::App& command);
Run define_sub(CLI::App& command);
Run define_call(CLI::App& command);
Run define_top(CLI::App& command);
Run define_import(CLI::App& command);  // only in a build with the cluster

}  // namespace spillway::router::tools
