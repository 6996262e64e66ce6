#include "cluster/names.hpp"

#include <algorithm>
#include <functional>

#include "policy/auth/crypto.hpp"

namespace spillway::cluster {

// A plain text stands for itself. Any other keeps what is readable of it, and adds a digest after
// a character that no plain text has.
std::string token_of(std::string_view text) {
  constexpr std::size_t kLongestPlain = 24;
  constexpr std::size_t kDigestBytes = 10;
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  std::string token(text.substr(0, kLongestPlain));
  if (!text.empty() && token == text && std::ranges::all_of(text, is_plain)) return token;
  std::erase_if(token, std::not_fn(is_plain));
  return token + "-" + policy::auth::to_hex(policy::auth::sha256(text).substr(0, kDigestBytes));
}

}  // namespace spillway::cluster
