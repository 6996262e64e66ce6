// Reads a request's credentials, and writes the WAMP messages that log in with them. Any thread may
// call these.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bridge/replay_guard.hpp"
#include "bridge/response.hpp"
#include "transports/http/request_reader.hpp"

namespace spillway::bridge {

// Crossbar's signed query.
struct Signature {
  std::string authid;  // its `key`
  WallTime timestamp;
  std::string prefix;  // what is signed ahead of the body
  std::string digest;  // as raw bytes
};

// The result is unset if the query has neither `key` nor `signature`.
Expected<std::optional<Signature>, Refusal> read_signature(std::string_view target, WallTime now);

std::optional<Refusal> refusal_for(ReplayGuard::Verdict verdict);

// Requests may share a session only if they agree in all of this.
struct Claim {
  std::string realm;
  std::string address;
  std::string authorization;
  std::optional<std::string> signer;

  bool operator==(const Claim& other) const;
};

struct LoginMessages {
  std::string hello;
  std::string authenticate;  // for a CHALLENGE, if one comes
};

Expected<LoginMessages, Refusal> login_messages(const Claim& claim);

}  // namespace spillway::bridge
