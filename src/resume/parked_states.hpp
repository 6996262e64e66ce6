// The states that have no session, in the orders that their limits need. Owned by the realm's
// thread.
#pragma once

#include <boost/intrusive/set.hpp>
#include <optional>
#include <vector>

#include "resume/state.hpp"

namespace spillway::resume {

// The arguments of spillway.session.parked.
struct ParkedQuery {
  bool matches(std::string_view name) const {
    return (!authid || name == *authid) && name.find(contains) != std::string_view::npos;
  }

  std::optional<std::string> authid;
  std::string contains;
  std::size_t limit = 0;
};

class ParkedStates {
 public:
  struct Victim {
    State* state;
    Ending why;
  };

  explicit ParkedStates(const Context& context) : context_(context) {}

  void add(State& state);
  // Does nothing if the state is not parked.
  void remove(State& state);
  std::size_t size() const { return by_age_.size(); }

  // The next state that a limit ends, if there is one.
  std::optional<Victim> next_victim();
  // When the oldest state's window ends. There must be one.
  Instant next_deadline() const { return by_age_.begin()->parked_at + context_.settings.window; }

  // The entries of spillway.session.parked.
  Value describe(const ParkedQuery& query) const;

 private:
  using Hook = State::Hook;
  struct AgeOf {
    using type = Instant;
    type operator()(const State& state) const { return state.parked_at; }
  };
  struct AuthidOf {
    using type = std::string_view;
    type operator()(const State& state) const { return state.parked()->identity.authid; }
  };
  template <Hook State::*kHook, class KeyOf>
  using Index = boost::intrusive::multiset<State, boost::intrusive::member_hook<State, Hook, kHook>,
                                           boost::intrusive::key_of_value<KeyOf>>;

  State* oldest_past_max_per_authid();
  State& heaviest();

  const Context& context_;
  Index<&State::by_age, AgeOf> by_age_;
  Index<&State::by_authid, AuthidOf> by_authid_;  // without anonymous clients
  std::vector<std::string> unchecked_authids_;
};

// Keeps the `limit` largest entries of spillway.session.parked, in order.
void keep_largest(Value& entries, std::size_t limit);

}  // namespace spillway::resume
