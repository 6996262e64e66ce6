// The commands and flags of the `spillway` program. Main thread only.
#pragma once

namespace spillway::cli {

// Returns the exit status.
int run_command_line(int argc, char** argv);

}  // namespace spillway::cli
