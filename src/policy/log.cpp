#include "policy/log.hpp"

#include <spillway/value.hpp>

namespace spillway {

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 120;
  const Value shown = std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
  return shown.dump(-1, ' ', /*ensure_ascii=*/true, Value::error_handler_t::replace);
}

}  // namespace spillway
