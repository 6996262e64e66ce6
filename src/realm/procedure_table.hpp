// The procedures and topics that the router itself provides, under wamp. and spillway.
// It belongs to the realm's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "realm/gate.hpp"
#include "realm/refusal.hpp"
#include "realm/session.hpp"

namespace spillway::realm {

class Realm;

// Answers one call, now or later. If the caller has left by then, it does nothing.
class Reply {
 public:
  Reply(Realm& realm, SessionId caller, RequestId request)
      : realm_(&realm), caller_(caller), request_(request) {}

  // With one positional value.
  void result(Value value) const;
  // With none.
  void done() const { result_with(wamp::Payload{}); }
  void result_with(const wamp::Payload& payload) const;
  void refuse(const Refusal& refusal) const;

 private:
  Realm* realm_;
  SessionId caller_;
  RequestId request_;
};

// A caller may give any parameter by position or by name, and null for an optional one.
struct Parameter {
  enum class Type : std::uint8_t { count, number, flag, text, texts, list, dictionary, any };

  std::string_view name;
  Type type;
  bool required;
};

constexpr Parameter required(std::string_view name, Parameter::Type type) {
  return {name, type, true};
}
constexpr Parameter optional(std::string_view name, Parameter::Type type) {
  return {name, type, false};
}

// A call whose arguments fit the procedure's parameters.
struct ProcedureCall {
  Session& caller;
  Value arguments;  // by name, without those that were not given
  Reply reply;
  Realm& realm;
  wamp::Payload payload;  // the arguments as they were sent
  bool& must_wait;

  // The terms on which the caller may also do this. Without any, the handler is to return with
  // nothing changed: either the call has been refused, or it will be handled again once a gate has
  // its answer.
  std::optional<Allow> permits(Action action, std::string_view uri,
                               wamp::Match match = wamp::Match::exact) const;

  bool has(const char* name) const { return arguments.contains(name); }
  template <class T>
  T get(const char* name) const {
    return arguments.at(name).get<T>();
  }
  template <class T>
  T get(const char* name, T otherwise) const {
    return has(name) ? get<T>(name) : std::move(otherwise);
  }
};

// What needs a right once a realm has roles, and what concerns only the caller's own session.
enum class Scope : std::uint8_t {
  realm,
  own_session,
  own_session_by_default,  // the handler asks Session::may() before it turns to another session
};

struct Procedure {
  std::string_view uri;
  Scope scope;
  std::vector<Parameter> parameters;
  std::function<void(const ProcedureCall&)> handler;
  bool variadic = false;  // further positional arguments are bound, unchecked, as the list "rest"
};

class ProcedureTable {
 public:
  void add(Procedure procedure);
  // A private topic has the scope of its subscriber's own session.
  void add_topic(std::string_view uri, Scope scope) { topics_.emplace(uri, scope); }

  // False if the call must wait for a gate.
  bool call(Realm& realm, Session& caller, const wamp::Call& request) const;

  const std::map<std::string_view, Procedure>& procedures() const { return procedures_; }
  const std::map<std::string_view, Scope>& topics() const { return topics_; }

 private:
  std::map<std::string_view, Procedure> procedures_;
  std::map<std::string_view, Scope> topics_;
};

}  // namespace spillway::realm
