// Calls dynamic authenticators and authorizers, with a timeout. Each such callout goes either to a
// WAMP procedure in the realm or to a callback of the embedding program. Owned by the realm's
// thread.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "auth/settings.hpp"
#include "realm/realm.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::auth {

enum class CalloutKind : std::uint8_t { login, access };

struct RaisedError {
  std::string uri;
  std::string message;  // may contain a ticket, so it must not be logged
};

struct CalloutFailure {
  std::string cause;                  // for the log; never includes the callout's arguments
  bool refused = false;               // the callee was reached, and returned an error
  std::optional<RaisedError> raised;  // that error, if it may be passed on to the client
};

// Distinguishes a callee's own error from the errors that mean it could not be reached.
CalloutFailure to_callout_failure(RaisedError failure);

using CalloutResult = Expected<Value, CalloutFailure>;
using CalloutCallback = std::function<void(const CalloutResult&)>;

// Runs the embedding program's callbacks, with the same arguments and results as the procedures.
class HostCallouts {
 public:
  virtual ~HostCallouts() = default;
  // Calls `on_result` later, on the realm's thread.
  virtual void start_callout(RequestId callout_id, CalloutKind kind, Value args,
                             CalloutCallback on_result) = 0;
  // Best effort: the result may still arrive.
  virtual void cancel_callout(RequestId callout_id) = 0;
};

class AuthCalloutClient : private policy::NullPeer {
 public:
  AuthCalloutClient(realm::Realm& realm, HostCallouts& host);

  // Calls `on_result` once and never synchronously, unless the callout is canceled.
  RequestId start_callout(const AuthCallout& callout, CalloutKind kind, Value args,
                          std::chrono::milliseconds timeout, CalloutCallback on_result);
  // Ignores a finished callout, and the id zero.
  void cancel_callout(RequestId callout_id);

 private:
  struct PendingCallout {
    PendingCallout(Timers& timers, std::function<void()> on_timeout)
        : timeout(timers, std::move(on_timeout)) {}

    Timer timeout;
    CalloutCallback on_result;
    bool for_host = false;
  };

  void read_replies();
  void complete(RequestId callout_id, const CalloutResult& result);

  void send(const FrameRef& frame) override;

  realm::Realm& realm_;
  HostCallouts& host_;
  realm::Session caller_;  // makes the calls; only the dealer knows this session
  std::unordered_map<RequestId, PendingCallout> pending_;
  RequestId last_id_{};
  std::vector<FrameRef> replies_;
  Timer reader_;
  wamp::Decoder decoder_;
};

// The `transport` entry of the details that a callout gets.
Value describe_transport(const policy::PeerInfo& peer);

}  // namespace spillway::auth
