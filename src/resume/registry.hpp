// One realm's resumable clients. It finds or creates a client's State at its login, and ends parked
// states at their limits. Owned by the realm's thread.
#pragma once

#include <functional>
#include <map>

#include "resume/lost_states.hpp"
#include "resume/parked_states.hpp"
#include "resume/request.hpp"

namespace spillway::resume {

// The states on a cluster's other nodes.
class OtherNodes {
 public:
  virtual ~OtherNodes() = default;
  // Returns false if no other node has the state. Otherwise it brings the state here, or marks it
  // as lost, and then calls Registry::on_fetched() in a later turn.
  virtual bool fetch(const Key& key) = 0;
  // False while this node does not know which states the others have.
  virtual bool is_informed() const = 0;
  virtual void on_lost(const Key& key, Loss loss) = 0;
  // Calls back with `entries`, and those of spillway.session.parked from every node that answers.
  virtual void add_parked(Value entries, const ParkedQuery& query,
                          std::function<void(Value)> done) = 0;
};

struct Counters {
  std::uint64_t resumed = 0;
  std::uint64_t lost = 0;   // logins that were told that their state is gone
  std::uint64_t fresh = 0;  // other logins that found no state
  std::map<Ending, std::uint64_t> expired;
};

std::string_view name_of(Ending ending);

class Registry final : private realm::ResumeHooks, private State::Owner {
 public:
  // Hooks into the realm, and adds spillway.session.parked.
  Registry(Environment environment, Settings settings);

  void reconfigure(Settings settings);
  void set_other_nodes(OtherNodes& other_nodes) { other_nodes_ = &other_nodes; }
  // Runs before the first state is created.
  void before_first_state(std::function<void()> action) { before_first_ = std::move(action); }

  Context& context() override { return context_; }
  const Counters& counters() const { return counters_; }
  const ParkedStates& parked() const { return parked_; }
  LostStates& lost() { return lost_; }

  State* find(const Key& key);
  std::vector<Key> keys() const;
  // The key must be unknown, and the caller must attach or park the state at once.
  State& create(const Key& key);
  void end(State& state, Ending why) override;

  // The client is back. This closes the state's session, if it has one, and restarts its window.
  void on_returned(State& state);
  // Ends a state that must not be resumed, and closes its session if it has one.
  void discard(State& state);
  // Continues the login that waits for OtherNodes::fetch().
  void on_fetched(const Key& key);

 private:
  struct WaitingLogin {
    SessionId session;
    Value hello;
    Request request;
  };

  bool may_resume(const realm::Session& session, const Value& hello) const override {
    return may_request(session, hello, context_.settings);
  }
  void admit(realm::Session& session, const Value& hello) override;
  std::size_t parked_count() const override { return parked_.size(); }
  bool is_informed() const override {
    return other_nodes_ == nullptr || other_nodes_->is_informed();
  }
  void on_parked(State& state) override;

  void resume(realm::Session& session, const Value& hello, const Request& request);
  std::optional<Loss> loss_of(const Request& request);
  void enforce_limits();
  void list_parked(const realm::ProcedureCall& call);

  Context context_;
  OtherNodes* other_nodes_ = nullptr;
  std::function<void()> before_first_;
  std::map<Key, State> states_;
  ParkedStates parked_{context_};
  LostStates lost_{context_.timers(), context_.settings};
  std::map<Key, WaitingLogin> waiting_;
  Counters counters_;
  Timer limits_timer_{context_.timers(), [this] { enforce_limits(); }};
};

}  // namespace spillway::resume
