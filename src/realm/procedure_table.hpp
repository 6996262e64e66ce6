// The table of the procedures and topics that the router itself provides, under wamp. and spillway.
// It validates a call's arguments and runs the handler. Owned by the realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "realm/request_filter.hpp"
#include "realm/session.hpp"
#include "realm/wamp_error.hpp"

namespace spillway::realm {

class Realm;

// A copyable handle for replying to one call, now or later. It does nothing if the caller has left.
class Reply {
 public:
  Reply(Realm& realm, SessionId caller, RequestId request)
      : realm_(&realm), caller_(caller), request_(request) {}

  // Sends RESULT with one positional value.
  void result(Value value) const;
  // Sends an empty RESULT.
  void done() const { result_with(wamp::Payload{}); }
  void result_with(const wamp::Payload& payload) const;
  // The keyword arguments are for programs to read.
  void refuse(const WampError& refusal, const Value& kwargs = {}) const;

 private:
  Realm* realm_;
  SessionId caller_;
  RequestId request_;
};

// A caller may give any parameter by position or by name, and null for an optional one.
struct Parameter {
  // The types `args` and `kwargs` are the payload of an event that the procedure will publish. They
  // are passed in ProcedureCall::event.
  enum class Type : std::uint8_t {
    count,
    number,
    flag,
    text,
    texts,
    dictionary,
    args,
    kwargs,
    any
  };

  std::string_view name;
  Type type;
  bool required;
  // The range of a count, or of a text's length in bytes.
  std::uint64_t min = 0;
  std::uint64_t max = kMaxId;

  constexpr Parameter within(std::uint64_t low, std::uint64_t high = kMaxId) const {
    return {name, type, required, low, high};
  }
};

constexpr Parameter required(std::string_view name, Parameter::Type type) {
  return {name, type, true};
}
constexpr Parameter optional(std::string_view name, Parameter::Type type) {
  return {name, type, false};
}

// A call whose arguments have been validated against the procedure's parameters.
struct ProcedureCall {
  Session& caller;
  Value arguments;  // keyed by parameter name; absent ones are left out
  Reply reply;
  Realm& realm;
  wamp::Payload payload;  // the arguments as they were sent
  wamp::Payload event;    // what was given for the types `args` and `kwargs`, still encoded
  bool& must_wait;

  // Checks that the caller may also perform this action. If the result is empty, the handler must
  // return without side effects: either ERROR has been sent, or a filter deferred the call and the
  // handler will run again.
  std::optional<Allow> permits(Action action, std::string_view uri,
                               wamp::Match match = wamp::Match::exact) const;

  // These two send ERROR if they return false.
  bool check(bool holds, const std::string& otherwise) const {
    if (!holds) reply.refuse({error::kInvalidArgument, otherwise});
    return holds;
  }
  bool check_not_both(const std::string& one, const std::string& other) const {
    return !arguments.contains(one) || !arguments.contains(other) ||
           check(false, "give " + one + " or " + other + ", not both");
  }

  bool has(const char* name) const { return arguments.contains(name); }
  template <class T>
  T get(const char* name) const {
    return arguments.at(name).get<T>();
  }
  template <class T>
  T get(const char* name, T otherwise) const {
    return has(name) ? get<T>(name) : std::move(otherwise);
  }
  template <class T>
  std::optional<T> find(const char* name) const {
    return has(name) ? std::optional(get<T>(name)) : std::nullopt;
  }
};

// In a realm with roles, `realm` scope needs a permission. What affects only the caller's own
// session needs none.
enum class Scope : std::uint8_t {
  realm,
  own_session,
  own_session_by_default,  // the handler checks Session::may() for any other session
};

struct Procedure {
  std::string_view uri;
  Scope scope;
  std::vector<Parameter> parameters;
  std::function<void(const ProcedureCall&)> handler;
  bool variadic = false;  // extra positional arguments go, unchecked, in the list "rest"
};

class ProcedureTable {
 public:
  void add(Procedure procedure);
  // A topic whose events each go to a single session has the scope own_session.
  void add_topic(std::string_view uri, Scope scope) { topics_.emplace(uri, scope); }

  // Returns false if a request filter deferred the call.
  bool call(Realm& realm, Session& caller, const wamp::Call& request) const;

  const std::map<std::string_view, Procedure>& procedures() const { return procedures_; }
  const std::map<std::string_view, Scope>& topics() const { return topics_; }

 private:
  std::map<std::string_view, Procedure> procedures_;
  std::map<std::string_view, Scope> topics_;
};

}  // namespace spillway::realm
