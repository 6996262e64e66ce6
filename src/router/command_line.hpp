// The `spillway` program: its commands and their flags. For the main thread.
#pragma once

namespace spillway::router {

// Returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace spillway::router
