// The challenge of one login, and the check of its answer. One thread owns it.
#pragma once

#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "policy/auth/directory.hpp"
#include "wamp/ids.hpp"

namespace spillway::policy::auth {

// Nothing in the challenge depends on who the client turns out to be, but for the salt.
class Proof {
 public:
  // `binding` is the channel binding that a cryptosign client asks for.
  Proof(const Claim& claim, SessionId session, const std::optional<Salting>& salting,
        std::string_view binding, const PeerInfo& peer);

  // CHALLENGE's dictionary.
  const Value& challenge() const { return challenge_; }

  // The secret or the public key that the signature proves, if any. Without a candidate it does
  // the same work, and fails.
  std::optional<std::string> check(const std::optional<Candidate>& candidate,
                                   std::string_view signature) const;

 private:
  std::optional<std::string> check_keys(const std::optional<Candidate>& candidate,
                                        std::string_view signature) const;

  Method method_;
  Value challenge_ = Value::object();
  std::string message_;  // that the client is to sign
};

}  // namespace spillway::policy::auth
