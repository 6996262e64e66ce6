// The names that a realm uses in NATS. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

#include "cluster/settings.hpp"

namespace spillway::cluster {

// Any text as a part of a subject or of a stream's name. Different texts give different tokens,
// also on a file system that ignores case, and none is longer than 48 characters.
std::string token_of(std::string_view text);

// What each of the realm's subjects and streams starts with. It holds no dot.
inline std::string prefix_of(const Settings& settings, std::string_view realm) {
  return token_of(settings.name) + "_" + token_of(realm);
}

}  // namespace spillway::cluster
