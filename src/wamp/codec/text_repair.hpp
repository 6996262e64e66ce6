// Repairs the invalid Unicode that some stock encoders write. Any thread may call it.
#pragma once

#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway::wamp {

// A copy of the message, which need not be valid, in which half a surrogate pair is U+FFFD. In
// MessagePack, any other string that is not UTF-8 becomes bytes: PHP has one type for both.
std::string repair_text(Serializer serializer, std::string_view message);

}  // namespace spillway::wamp
