// The payloads that wampload can send.
#pragma once

#include <string>

namespace wampload {

// One value as JSON, whose last string is `text`. Throws std::runtime_error for an unknown shape.
std::string payload_json(const std::string& shape, const std::string& text);

}  // namespace wampload
