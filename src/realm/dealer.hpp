// Registrations, and the routing of calls to them. It belongs to the realm's thread, and takes only
// requests whose URIs the realm has checked.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "policy/limits.hpp"
#include "policy/timers.hpp"
#include "realm/courier.hpp"
#include "realm/observer.hpp"
#include "realm/settings.hpp"
#include "wamp/expected.hpp"
#include "wamp/pattern_index.hpp"

namespace spillway::realm {

struct Registration {
  RegistrationId id{};
  std::string procedure;
  Session* callee = nullptr;
};

// A method that returns a Failure has found a protocol violation.
class Dealer {
 public:
  Dealer(Courier& courier, const Observers& /*observers*/, const Settings& /*settings*/,
         const policy::Limits& limits, Timers& /*timers*/)
      : courier_(courier), limits_(limits) {}

  void enrol(Session& callee, const wamp::Register& request, wamp::Match match);
  void withdraw(Session& callee, const wamp::Unregister& request);
  std::optional<Failure> call(Session& caller, const wamp::Call& request);
  void cancel(Session& caller, const wamp::Cancel& request);
  std::optional<Failure> yield(Session& callee, const wamp::Yield& answer);
  std::optional<Failure> fail(Session& callee, const wamp::Error& answer);
  void remove(Session& session);

 private:
  // The other end of a pending call, and the id that the call has there.
  struct End {
    Session* session;
    RequestId request;
  };

  struct Party {
    std::unordered_map<RegistrationId, Registration*> registrations;
    std::unordered_map<RequestId, End> calls;
    std::unordered_map<RequestId, End> invocations;
    RequestId last_invocation{};
  };

  template <class MakeReply>
  std::optional<Failure> finish(Session& callee, RequestId invocation, MakeReply make_reply);
  void interrupt(const End& callee, std::string_view mode);

  Courier& courier_;
  const policy::Limits& limits_;
  wamp::PatternIndex<Registration> index_;
  std::unordered_map<SessionId, Party> parties_;
  RegistrationId last_id_{};
};

}  // namespace spillway::realm
