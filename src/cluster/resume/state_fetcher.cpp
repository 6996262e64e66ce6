#include "cluster/resume/state_fetcher.hpp"

namespace spillway::cluster {
namespace {

// How long a search waits while the state moves between two other nodes.
constexpr std::chrono::milliseconds kRetryBusyAfter{20};
constexpr int kLeasesPerSearch = 8;
// Logins wait this long for a node that is starting or has lost its lease. Later ones go on alone.
constexpr int kLeasesToAwait = 3;

}  // namespace

StateFetcher::StateFetcher(const Environment& environment, const Dependencies& deps)
    : environment_(environment),
      registry_(environment.resumable_clients),
      deps_(deps),
      retry_timer_(environment.timers(), [this] {
        for (const resume::Key& key : std::exchange(to_retry_, {})) continue_search(key);
      }) {
  registry_.set_other_nodes(*this);
  deps.membership.add_observer(*this);
  on_lease_changed();
  deps.links.handle(LinkMessage::resume_offer, std::bind_front(&StateFetcher::on_offer, this));
  deps.transfers.set_handler(std::bind_front(&StateFetcher::on_outcome, this));
}

bool StateFetcher::fetch(const resume::Key& key) {
  const Instant deadline =
      environment_.timers().now() + kLeasesPerSearch * environment_.settings.lease;
  const bool is_new = searches_.try_emplace(key, Search{deadline}).second;
  return !is_new || ask_next(key);
}

void StateFetcher::on_lease_changed() {
  await_lease_until_ = environment_.timers().now() + kLeasesToAwait * environment_.settings.lease;
}

// The others have given up these states, and serve their clients without them.
void StateFetcher::on_node_left() {
  if (deps_.membership.is_stopping()) return;
  for (const resume::Key& key : registry_.keys()) registry_.find(key)->is_stale = true;
}

// The offer is repeated, here or elsewhere, if this node does not take it.
void StateFetcher::on_offer(PeerLink& link, wire::Reader& fields) {
  const auto key = resume::Key::from(fields.text());
  if (deps_.membership.is_stopping() || deps_.transfers.contains(key)) return;
  using Claim = StateTransfers::Claim;
  deps_.transfers.claim(key, link,
                        registry_.find(key) == nullptr ? Claim::for_offer : Claim::discard);
}

void StateFetcher::on_outcome(const resume::Key& key, StateTransfers::Outcome outcome) {
  using Outcome = StateTransfers::Outcome;
  if (outcome == Outcome::lost) note_loss(key);
  const auto found = searches_.find(key);
  if (found == searches_.end()) return;
  if (outcome == Outcome::lost) found->second.has_loss = true;
  const SessionId holder = std::exchange(found->second.asking, {});
  if (outcome == Outcome::busy) return retry_later(key);
  found->second.asked.insert(holder);
  continue_search(key);
}

void StateFetcher::retry_later(const resume::Key& key) {
  to_retry_.insert(key);
  if (!retry_timer_.running()) retry_timer_.start(kRetryBusyAfter);
}

bool StateFetcher::ask_next(const resume::Key& key) {
  if (deps_.transfers.contains(key)) return true;
  if (!is_informed() && environment_.timers().now() < await_lease_until_) {
    retry_later(key);
    return true;
  }
  Search& search = searches_.at(key);
  for (const auto& [session, member] : deps_.directory.holders_of(key)) {
    if (search.asked.contains(session)) continue;
    PeerLink* link = deps_.links.find(member);
    if (link == nullptr || link->health() == PeerLink::Health::unreachable ||
        environment_.timers().now() > search.deadline) {
      search.has_loss = true;
      continue;
    }
    using Claim = StateTransfers::Claim;
    search.asking = session;
    deps_.transfers.claim(key, *link,
                          registry_.find(key) == nullptr ? Claim::for_login : Claim::discard);
    return true;
  }
  if (search.has_loss) note_loss(key);
  searches_.erase(key);
  return false;
}

void StateFetcher::continue_search(const resume::Key& key) {
  if (searches_.contains(key) && !ask_next(key)) registry_.on_fetched(key);
}

// Another node had a state of this client, which may be the newer one, and which will not come.
void StateFetcher::note_loss(const resume::Key& key) {
  if (resume::State* state = registry_.find(key)) state->is_stale = true;
  registry_.lost().add(key, resume::Loss::restart);
}

}  // namespace spillway::cluster
