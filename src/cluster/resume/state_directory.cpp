#include "cluster/resume/state_directory.hpp"

#include <algorithm>

namespace spillway::cluster {

StateDirectory::StateDirectory(const Environment& environment, Membership& membership,
                               PeerLinks& links)
    : registry_(environment.resumable_clients), membership_(membership), links_(links) {
  membership.add_observer(*this);
  links.add_observer(*this);
  links.handle(LinkMessage::resume_losses, [this](PeerLink& /*link*/, wire::Reader& fields) {
    if (!registry_.lost().merge(fields.text())) registry_.lost().suspect_all();
  });
}

std::vector<StateDirectory::Holder> StateDirectory::holders_of(const resume::Key& key) const {
  std::vector<Holder> holders;
  for (auto [entry, end] = holders_.equal_range(key); entry != end; ++entry) {
    holders.insert(holders.begin(), entry->second);
  }
  return holders;
}

void StateDirectory::announce_loss(const resume::Key& key, resume::Loss loss) {
  const std::string encoded = resume::LostStates::encode(key, loss);
  for (const auto& [member, link] : links_.all()) link->send(LinkMessage::resume_losses, encoded);
}

void StateDirectory::on_added(const Record& record) {
  const auto* stored = std::get_if<SessionRecord>(&record);
  if (stored == nullptr || stored->resume_key.empty() || stored->member == membership_.self())
    return;
  const auto key = resume::Key::from(stored->resume_key);
  holders_.emplace(key, Holder{stored->session, stored->member});
  // The client has logged in there, and was told of any loss.
  if (stored->transport != realm::kParkedTransport) registry_.lost().erase(key);
}

void StateDirectory::on_removed(const Record& record, Removal removal) {
  if (std::holds_alternative<Member>(record) && removal.why != EndReason::shutdown &&
      !membership_.is_stopping()) {
    // A node that is cut off can have states that it never announced.
    registry_.lost().suspect_all();
  }
  const auto* stored = std::get_if<SessionRecord>(&record);
  if (stored == nullptr || stored->resume_key.empty()) return;
  const auto key = resume::Key::from(stored->resume_key);
  const auto [first, end] = holders_.equal_range(key);
  const auto entry = std::find_if(
      first, end, [&](const auto& holder) { return holder.second.session == stored->session; });
  if (entry == end) return;
  holders_.erase(entry);
  const bool went_with_its_node = removal.why == EndReason::cluster && membership_.is_member();
  if (went_with_its_node && !holders_.contains(key))
    registry_.lost().add(key, resume::Loss::restart);
}

// The first node of a cluster that has run before cannot know what the others had when they
// stopped.
void StateDirectory::on_node_joined() {
  if (links_.all().empty() && membership_.self() != MemberId{1}) registry_.lost().suspect_all();
}

void StateDirectory::on_link_opened(PeerLink& link) {
  if (!registry_.lost().empty()) link.send(LinkMessage::resume_losses, registry_.lost().encode());
}

}  // namespace spillway::cluster
