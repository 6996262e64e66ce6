// The `spillway` program.
#pragma once

namespace spillway::router {

// Returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace spillway::router
