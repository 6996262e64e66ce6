#include "cluster/resume/state_offerer.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::milliseconds kOfferTick{5};
// Each transfer adds entries to the state log, where leases must not wait behind them.
constexpr std::size_t kMaxOpenOffers = 512;

}  // namespace

bool StateOfferer::is_busy() const {
  return environment_.resumable_clients.parked().size() > 0 && !takers().empty();
}

void StateOfferer::tick() {
  resume::Registry& registry = environment_.resumable_clients;
  const Instant now = environment_.timers().now();
  std::erase_if(offers_, [&](const auto& entry) {
    const auto& [key, offer] = entry;
    if (transfers_.contains(key)) return false;
    if (registry.find(key) == nullptr || !can_take(offer.to)) return true;
    if (now - offer.made < environment_.settings.lease) return false;
    silent_.insert(offer.to);
    return true;
  });

  const std::vector<PeerLink*> links = takers();
  if (to_offer_.empty() && !links.empty()) to_offer_ = registry.keys();
  for (; !links.empty() && !to_offer_.empty() && offers_.size() < kMaxOpenOffers;
       to_offer_.pop_back()) {
    const resume::Key& key = to_offer_.back();
    if (registry.find(key) == nullptr || transfers_.contains(key) || offers_.contains(key))
      continue;
    PeerLink& link = *links[offers_made_++ % links.size()];
    link.send(LinkMessage::resume_offer, key.view());
    offers_.emplace(key, Offer{link.member(), now});
  }
  ticker_.start(kOfferTick);
}

std::vector<PeerLink*> StateOfferer::takers() const {
  std::vector<PeerLink*> links;
  for (const auto& [member, link] : links_.all()) {
    if (can_take(member)) links.push_back(link.get());
  }
  return links;
}

// A node that is stopping has given up its lease.
bool StateOfferer::can_take(MemberId member) const {
  const PeerLink* link = links_.find(member);
  return link != nullptr && link->health() != PeerLink::Health::unreachable &&
         !silent_.contains(member) && membership_.state().find(LeaseLost{member}) == nullptr &&
         !environment_.bus.error();
}

}  // namespace spillway::cluster
