// Builds the CHALLENGE of one login and verifies the client's signature. Owned by one thread.
#pragma once

#include <memory>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

#include "auth/user_database.hpp"
#include "wamp/messages/ids.hpp"

namespace spillway::auth {

// Apart from the salt, the challenge does not depend on which user the client is.
class LoginChallenge {
 public:
  // `binding` is the channel binding that a cryptosign client asks for.
  LoginChallenge(const ClaimedIdentity& claim, SessionId session,
                 const std::optional<crypto::Salting>& salting, std::string_view binding,
                 const policy::PeerInfo& peer);

  // CHALLENGE's dictionary.
  const Value& extra() const { return extra_; }

  // Returns the secret or public key that the signature proves, if any. Without a record it does
  // the same work and fails, so timing does not reveal which users exist.
  std::optional<std::string> check(const std::optional<UserRecord>& record,
                                   std::string_view signature) const;

 private:
  std::optional<std::string> check_cryptosign(const std::optional<UserRecord>& record,
                                              std::string_view signature) const;

  Method method_;
  std::shared_ptr<policy::SignedRequest> signed_request_;  // if set, it replaces the challenge
  Value extra_ = Value::object();
  std::string message_;  // what the client must sign
};

}  // namespace spillway::auth
