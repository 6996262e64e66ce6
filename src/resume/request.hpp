// Reads from a HELLO, a URL and a role whether a client wants to be resumable.
#pragma once

#include <optional>

#include "base/expected.hpp"
#include "realm/session.hpp"
#include "realm/wamp_error.hpp"
#include "resume/key.hpp"
#include "resume/settings.hpp"

namespace spillway::resume {

struct Request {
  Key key;
  std::optional<PublicationId> after;  // the last event that the client has handled
};

// In both, `hello` is the details of HELLO.

// For a session that has not logged in, and so has no role yet.
bool may_request(const realm::Session& session, const Value& hello, const Settings& settings);

// For a session whose identity is set. Empty if it is not resumable.
Expected<std::optional<Request>, realm::WampError> read_request(const realm::Session& session,
                                                                const Value& hello,
                                                                const Settings& settings);

}  // namespace spillway::resume
