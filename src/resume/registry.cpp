#include "resume/registry.hpp"

#include <array>

#include "base/log.hpp"

namespace spillway::resume {
namespace {

using policy::CloseRequest;

// More states than this end over several loop turns.
constexpr int kEndsPerTurn = 256;

constexpr std::size_t kDefaultListed = 100;
constexpr std::size_t kMaxListed = 1000;

constexpr const char* kReplacedMessage = "another connection has resumed this client's state";

// A parked session has no address of its own.
realm::SessionLog::Subject last_session_of(const State& state, realm::Realm& realm) {
  realm::SessionLog::Subject subject(*state.parked());
  subject.address = realm.history().last_address_of(subject.id);
  return subject;
}

}  // namespace

std::string_view name_of(Ending ending) {
  return std::array{"goodbye",      "handed_over",    "saved",  "window",
                    "max_sessions", "max_per_authid", "budget", "closed"}
      .at(static_cast<std::size_t>(ending));
}

Registry::Registry(Environment environment, Settings settings)
    : context_(std::move(environment), std::move(settings)) {
  using Type = realm::Parameter::Type;
  for (const Ending why : {Ending::window, Ending::max_sessions, Ending::max_per_authid,
                           Ending::budget, Ending::closed}) {
    counters_.expired[why] = 0;
  }
  context_.realm.set_resume_hooks(*this);
  context_.realm.procedures().add(
      {"spillway.session.parked",
       realm::Scope::realm,
       {realm::optional("authid", Type::text), realm::optional("limit", Type::count),
        realm::optional("contains", Type::text)},
       std::bind_front(&Registry::list_parked, this)});
}

void Registry::reconfigure(Settings settings) {
  context_.settings = std::move(settings);
  limits_timer_.start({});
  // These have rights from before the reload, which did not reach them.
  for (const auto& [key, login] : std::exchange(waiting_, {})) {
    context_.realm.abort(login.session, {realm::error::kUnavailable,
                                         "the configuration changed during the login: try again"});
  }
}

State* Registry::find(const Key& key) {
  const auto found = states_.find(key);
  return found == states_.end() ? nullptr : &found->second;
}

std::vector<Key> Registry::keys() const {
  std::vector<Key> keys;
  keys.reserve(states_.size());
  for (const auto& [key, state] : states_) keys.push_back(key);
  return keys;
}

State& Registry::create(const Key& key) {
  if (before_first_) std::exchange(before_first_, {})();
  State::Owner& owner = *this;
  return states_.try_emplace(key, owner, key).first->second;
}

void Registry::end(State& state, Ending why) {
  const Key key = state.id();
  if (why >= Ending::window) {
    lost_.add(key, Loss::expired);
    if (other_nodes_ != nullptr) other_nodes_->on_lost(key, Loss::expired);
  }
  // The client cannot get a saved state from another node.
  if (why == Ending::saved && other_nodes_ != nullptr) other_nodes_->on_lost(key, Loss::restart);
  if (why >= Ending::window && state.session() == nullptr) {
    ++counters_.expired[why];
    const policy::BacklogReport report = state.report();
    if (why != Ending::window || report.queued_events > 0) {
      context_.realm.log().warn(last_session_of(state, context_.realm),
                                "was parked, and ended with {} events queued: {}",
                                report.queued_events, name_of(why));
    }
  }
  parked_.remove(state);
  state.finish(why);
  states_.erase(key);
}

void Registry::on_returned(State& state) {
  if (realm::Session* session = state.session()) {
    context_.realm.close(*session, {.reason = std::string(realm::reason::kReplaced),
                                    .message = kReplacedMessage,
                                    .parks = true});
  }
  parked_.remove(state);
  state.parked_at = context_.timers().now();
  parked_.add(state);
}

void Registry::discard(State& state) {
  on_returned(state);
  if (other_nodes_ != nullptr) other_nodes_->on_lost(state.id(), Loss::restart);
  end(state, Ending::handed_over);
}

void Registry::admit(realm::Session& session, const Value& hello) {
  realm::Realm& realm = context_.realm;
  const auto request = read_request(session, hello, context_.settings);
  if (!request) return realm.abort(session.id, request.error());
  if (!*request) {
    if (realm.send_welcome(session, hello)) realm.announce(session);
    return;
  }
  const Request& wanted = **request;
  if (other_nodes_ == nullptr || !other_nodes_->fetch(wanted.key)) {
    return resume(session, hello, wanted);
  }
  if (const auto earlier = waiting_.extract(wanted.key)) {
    realm.abort(earlier.mapped().session, {realm::reason::kReplaced, kReplacedMessage});
  }
  session.awaits_welcome = true;
  waiting_.emplace(wanted.key, WaitingLogin{session.id, hello, wanted});
}

void Registry::on_fetched(const Key& key) {
  const auto waiting = waiting_.extract(key);
  if (waiting.empty()) return;
  const WaitingLogin& login = waiting.mapped();
  realm::Session* session = context_.realm.find_establishing(login.session);
  if (session == nullptr) return;
  resume(*session, login.hello, login.request);
  context_.realm.retry_deferred(login.session);
}

void Registry::resume(realm::Session& session, const Value& hello, const Request& request) {
  realm::Realm& realm = context_.realm;
  State* found = find(request.key);
  if (found != nullptr && (found->is_stale || !is_informed())) {
    discard(*std::exchange(found, nullptr));
    lost_.add(request.key, Loss::restart);
  }
  if (found != nullptr) on_returned(*found);
  if (!realm.send_welcome(session, hello, found != nullptr)) return;

  State& state = found != nullptr ? *found : create(request.key);
  parked_.remove(state);
  state.attach(session, request.after, found == nullptr);
  if (found != nullptr) {
    ++counters_.resumed;
    lost_.erase(request.key);
    realm.log().debug(session, "resumed, with {} events queued", state.report().queued_events);
  } else if (const auto loss = loss_of(request)) {
    ++counters_.lost;
    state.extras().gaps.add(policy::Gap::of_all(name_of(*loss)));
    realm.log().warn(session, "could not resume: {}", name_of(*loss));
  } else {
    ++counters_.fresh;
  }
  realm.announce(session);
  state.start();
}

std::optional<Loss> Registry::loss_of(const Request& request) {
  if (const auto known = lost_.take(request.key)) return known;
  if (!is_informed()) return Loss::restart;
  return request.after ? std::optional(Loss::expired) : std::nullopt;
}

// The limits apply in a later turn, as the session that has ended is still being removed.
void Registry::on_parked(State& state) {
  parked_.add(state);
  limits_timer_.start({});
  context_.realm.log().debug(last_session_of(state, context_.realm), "is parked");
}

void Registry::enforce_limits() {
  for (int left = kEndsPerTurn; left > 0; --left) {
    const auto victim = parked_.next_victim();
    if (!victim) {
      if (parked_.size() > 0) limits_timer_.start_at(parked_.next_deadline());
      return;
    }
    end(*victim->state, victim->why);
  }
  limits_timer_.start({});
}

void Registry::list_parked(const realm::ProcedureCall& call) {
  const ParkedQuery query{call.find<std::string>("authid"), call.get<std::string>("contains", ""),
                          std::min(call.get("limit", kDefaultListed), kMaxListed)};
  Value entries = parked_.describe(query);
  if (other_nodes_ == nullptr) return call.reply.result(std::move(entries));
  other_nodes_->add_parked(std::move(entries), query,
                           [reply = call.reply](Value all) { reply.result(std::move(all)); });
}

}  // namespace spillway::resume
