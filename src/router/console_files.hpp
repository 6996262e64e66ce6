// The files of console/ and the chart library, which the build embeds. Any thread may read them.
#pragma once

#include <string_view>

namespace spillway::router {

// Empty if there is no file of that name.
std::string_view console_file(std::string_view name);

}  // namespace spillway::router
