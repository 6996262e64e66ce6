// The quick check of a JSON message. Any thread may call it.
#pragma once

#include <cstddef>
#include <string_view>

namespace spillway::wamp {

// The number of elements, if the text is certainly a valid list within the limit. Zero leaves it
// open: a valid list may hold an integer past 64 bits, or nest exactly to the limit.
std::size_t count_valid_json_list(std::string_view json, std::size_t max_nesting);

}  // namespace spillway::wamp
