#include "base/log.hpp"

#include <spillway/value.hpp>

namespace spillway {

std::string quote(std::string_view text) {
  constexpr std::size_t kMaxQuotedLength = 120;
  const Value shown =
      std::string(text.substr(0, kMaxQuotedLength)) + (text.size() > kMaxQuotedLength ? "..." : "");
  return shown.dump(-1, ' ', /*ensure_ascii=*/true, Value::error_handler_t::replace);
}

}  // namespace spillway
