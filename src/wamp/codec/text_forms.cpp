#include "wamp/codec/text_forms.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <boost/uuid/uuid.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <charconv>
#include <cmath>

namespace spillway::wamp {

std::string decimal_text(std::string_view digits, std::int32_t exponent) {
  const std::string sign = digits.starts_with('-') ? "-" : "";
  std::string text(digits.substr(sign.size()));
  const std::int64_t before_point = std::ssize(text) + exponent;
  if (exponent > 0 || before_point <= -6) {
    if (text.size() > 1) text.insert(1, 1, '.');
    return sign + text + (before_point > 0 ? "E+" : "E") + std::to_string(before_point - 1);
  }
  if (before_point <= 0) {
    return sign + "0." + std::string(static_cast<std::size_t>(-before_point), '0') + text;
  }
  if (exponent < 0) text.insert(static_cast<std::size_t>(before_point), 1, '.');
  return sign + text;
}

std::string float_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  std::array<char, 32> buffer{};
  std::to_chars(buffer.data(), &buffer.back(), value,
                is_fixed ? std::chars_format::fixed : std::chars_format::scientific);
  std::string text = buffer.data();
  if (is_fixed && text.find('.') == std::string::npos) text += ".0";
  return text;
}

std::optional<std::string> uuid_text(std::string_view bytes) {
  boost::uuids::uuid uuid{};
  if (bytes.size() != uuid.size()) return std::nullopt;
  std::copy(bytes.begin(), bytes.end(), uuid.begin());
  return to_string(uuid);
}

std::optional<std::string> ip_address_text(std::string_view bytes) {
  if (bytes.size() != sizeof(in_addr) && bytes.size() != sizeof(in6_addr)) return std::nullopt;
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), buffer.data(),
            INET6_ADDRSTRLEN);
  return buffer.data();
}

}  // namespace spillway::wamp
