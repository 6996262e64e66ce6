// Text representations of values that only some serializers have a type for. Any thread may call
// these.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace spillway::wamp {

// `digits` times ten to the `exponent`, as Python's str() writes a Decimal: "1.50", "1E+3".
std::string decimal_text(std::string_view digits, std::int32_t exponent);

// As Python's JSON encoder writes a float that is a key: "1.0", "1e+22", "NaN".
std::string float_text(double value);

// Both return nullopt if the bytes have the wrong length.
std::optional<std::string> uuid_text(std::string_view bytes);
std::optional<std::string> ip_address_text(std::string_view bytes);

}  // namespace spillway::wamp
