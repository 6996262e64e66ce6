// What a host needs to decide logins and rights itself. See docs/security.md.
#pragma once

#include <cstdint>
#include <spillway/value.hpp>
#include <string>

namespace spillway {

struct LoginRequest {
  std::string realm;
  std::string authmethod;
  std::string authid;  // as the client claims it, or empty
  std::string ticket;  // for the method "ticket", which the host checks itself
  Value details;       // all that an authenticator procedure would get
};

// Who a client is. For WAMP-CRA and cryptosign it has yet to prove that.
struct Principal {
  std::string role;
  std::string authid;  // empty to keep the one that the client claimed

  // For WAMP-CRA. With a salt, `secret` is the base64 text of the derived key.
  std::string secret;
  std::string salt;
  std::uint32_t iterations = 1000;
  std::uint32_t keylen = 32;

  std::string public_key;  // for cryptosign, in hex
  Value extra;             // a dictionary for WELCOME's authextra, and for the authorizer
  Value claims;            // a dictionary for {claims.NAME} in the role's permissions
};

struct AccessRequest {
  std::string realm;
  std::uint64_t session = 0;
  std::string authid;
  std::string authrole;
  std::string action;  // "publish", "subscribe", "register" or "call"
  std::string uri;
  Value options;
  Value details;  // of the session, as an authorizer procedure would get them
};

struct Access {
  bool allow = false;
  bool disclose = false;  // recipients learn who published or called
  bool cache = false;     // the answer also stands for the session's later requests of this kind
};

}  // namespace spillway
