// An HTTP request that logs in by its signature, which takes the place of WAMP-CRA's challenge. The
// realm's thread uses it from AUTHENTICATE until WELCOME, and the connection's before and after.
#pragma once

#include <string>
#include <string_view>

#include "base/crypto.hpp"

namespace spillway::policy {

struct SignedRequest {
  // Remembers a key that fits, so that the connection can check its later requests itself.
  bool verify(std::string_view candidate) {
    if (!crypto::constant_time_equal(crypto::hmac_sha256(candidate, message), signature)) {
      return false;
    }
    key = candidate;
    return true;
  }

  std::string message;
  std::string signature;  // HMAC-SHA256, as raw bytes
  std::string key;
};

}  // namespace spillway::policy
