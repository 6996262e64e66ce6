// The web console's files and chart library, embedded at build time. Any thread may read them.
#pragma once

#include <string_view>

namespace spillway::console {

// Empty if there is no file of that name, such as "views/tail.js".
std::string_view file_named(std::string_view name);

}  // namespace spillway::console
