// The names of a realm's subjects and streams in NATS. Any thread may call these.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "base/crypto.hpp"
#include "cluster/settings.hpp"

namespace spillway::cluster {

// Encodes any text for use in a subject or a stream name. Different texts give different tokens,
// even on a case-insensitive file system. A token has at most 48 characters.
// Short text of lower-case letters and digits is used as it is. Other text keeps those characters
// and gains a digest after a '-', so the two forms cannot collide.
inline std::string token_of(std::string_view text) {
  constexpr std::size_t kMaxPlain = 24;
  constexpr std::size_t kDigestBytes = 10;
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  std::string token(text.substr(0, kMaxPlain));
  if (!text.empty() && token == text && std::ranges::all_of(text, is_plain)) return token;
  std::erase_if(token, std::not_fn(is_plain));
  return token + "-" + crypto::to_hex(crypto::sha256(text).substr(0, kDigestBytes));
}

// The prefix of all the realm's subjects and streams. It contains no dot.
inline std::string prefix_of(const Settings& settings, std::string_view realm) {
  return token_of(settings.name) + "_" + token_of(realm);
}

// The one stream that belongs to no realm. No realm's token is empty.
inline std::string signatures_stream(const Settings& settings) {
  return token_of(settings.name) + "__signatures";
}

// The names of the realm's JetStream streams. `prefix` is from prefix_of().
inline std::string log_stream(const std::string& prefix, std::string_view log) {
  return prefix + "_log_" + token_of(log);
}
inline std::string events_stream(const std::string& prefix, std::string_view stream) {
  return prefix + "_events_" + token_of(stream);
}
inline std::string bodies_stream(const std::string& prefix, std::string_view stream) {
  return prefix + "_bodies_" + token_of(stream);
}
inline std::string index_stream(const std::string& prefix, std::string_view stream) {
  return prefix + "_index_" + token_of(stream);
}

}  // namespace spillway::cluster
