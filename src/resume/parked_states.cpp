#include "resume/parked_states.hpp"

#include <algorithm>

#include "wamp/messages/options.hpp"

namespace spillway::resume {
namespace {

// How many of the oldest and of the newest states are weighed to free memory.
constexpr std::size_t kCandidates = 8;

}  // namespace

void ParkedStates::add(State& state) {
  by_age_.insert(state);
  const realm::Identity& who = state.parked()->identity;
  if (who.is_anonymous()) return;
  by_authid_.insert(state);
  unchecked_authids_.push_back(who.authid);
}

void ParkedStates::remove(State& state) {
  if (state.by_age.is_linked()) by_age_.erase(by_age_.iterator_to(state));
  if (state.by_authid.is_linked()) by_authid_.erase(by_authid_.iterator_to(state));
}

std::optional<ParkedStates::Victim> ParkedStates::next_victim() {
  if (State* state = oldest_past_max_per_authid()) return Victim{state, Ending::max_per_authid};
  if (by_age_.empty()) return std::nullopt;
  State* const oldest = &*by_age_.begin();
  if (next_deadline() <= context_.timers().now()) return Victim{oldest, Ending::window};
  if (size() > context_.settings.max_sessions) return Victim{oldest, Ending::max_sessions};
  if (context_.memory.is_over_limit()) return Victim{&heaviest(), Ending::budget};
  return std::nullopt;
}

State* ParkedStates::oldest_past_max_per_authid() {
  for (; !unchecked_authids_.empty(); unchecked_authids_.pop_back()) {
    const auto [first, end] = by_authid_.equal_range(unchecked_authids_.back());
    if (static_cast<std::size_t>(std::distance(first, end)) <= context_.settings.max_per_authid) {
      continue;
    }
    return &*std::min_element(
        first, end, [](const State& a, const State& b) { return a.parked_at < b.parked_at; });
  }
  return nullptr;
}

// The newest are weighed too, so that one large state does not displace many small ones.
State& ParkedStates::heaviest() {
  State* heaviest = &*by_age_.begin();
  auto older = by_age_.begin();
  auto newer = by_age_.rbegin();
  for (std::size_t left = std::min(kCandidates, size()); left > 0; --left) {
    for (State* candidate : {&*older++, &*newer++}) {
      if (candidate->weight() > heaviest->weight()) heaviest = candidate;
    }
  }
  return *heaviest;
}

Value ParkedStates::describe(const ParkedQuery& query) const {
  std::vector<std::pair<std::uint64_t, const State*>> ranked;
  for (const State& state : by_age_) {
    if (!query.matches(state.parked()->identity.authid)) continue;
    ranked.emplace_back(state.queue() == nullptr ? 0 : state.report().queued_bytes, &state);
  }
  const auto largest = std::span(ranked).first(std::min(query.limit, ranked.size()));
  std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(largest), std::greater{});

  Value entries = Value::array();
  for (const auto& [bytes, state] : largest) {
    const realm::Identity& who = state->parked()->identity;
    const policy::BacklogReport report = state->report();
    entries.push_back(
        {{"authid", who.authid},
         {"authrole", who.authrole},
         {"parked_ms", (context_.timers().now() - state->parked_at) / std::chrono::milliseconds(1)},
         {"queued_events", report.queued_events},
         {"queued_bytes", report.queued_bytes},
         {"dropped", report.dropped}});
  }
  return entries;
}

void keep_largest(Value& entries, std::size_t limit) {
  auto& list = entries.get_ref<Value::array_t&>();
  std::ranges::stable_sort(list, std::greater{},
                           [](const Value& entry) { return wamp::uint_at(entry, "queued_bytes"); });
  list.resize(std::min(limit, list.size()));
}

}  // namespace spillway::resume
