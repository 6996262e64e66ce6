#include "cluster/listen/epoch_filter.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::milliseconds kSweepEvery{500};

}  // namespace

EpochFilter::EpochFilter(const Environment& environment, const Membership& membership,
                         PeerLinks& links)
    : membership_(membership), links_(links), sweeper_(environment.timers(), [this] { sweep(); }) {
  links.add_observer(*this);
  links.handle(LinkMessage::epoch_mark, [this](PeerLink& link, wire::Reader& fields) {
    fields.read(marks_[link.member()].received);
  });
  sweeper_.start(kSweepEvery);
}

bool EpochFilter::is_stale(std::string_view topic, std::string_view stamps) const {
  if (stamps.empty()) return false;
  const auto groups = latest_.find(topic);
  if (groups == latest_.end()) return false;
  for (wire::Reader reader(stamps); reader.intact() && !reader.rest().empty();) {
    const auto latest = groups->second.find(reader.text());
    const auto epoch = reader.get<Epoch>();
    if (latest == groups->second.end() || latest->second <= epoch) return false;
  }
  return true;
}

void EpochFilter::note_delivered(std::string_view topic, std::string_view stamps) {
  for (wire::Reader reader(stamps); reader.intact() && !reader.rest().empty();) {
    const std::string_view group = reader.text();
    const auto epoch = reader.get<Epoch>();
    if (epoch <= horizon_) continue;
    Epoch& latest = latest_[std::string(topic)][std::string(group)];
    latest = std::max(latest, epoch);
  }
}

void EpochFilter::on_link_opened(PeerLink& link) {
  marks_[link.member()] = {};
  horizon_ = {};
}

void EpochFilter::sweep() {
  sweeper_.start(kSweepEvery);
  if (!membership_.is_member()) return;
  const Epoch known = membership_.state().last_epoch();
  horizon_ = known;
  for (auto& [member, marks] : marks_) {
    horizon_ = std::min(horizon_, marks.received);
    if (std::exchange(marks.sent, known) != known)
      links_.find(member)->send(LinkMessage::epoch_mark, known);
  }
  for (auto topic = latest_.begin(); topic != latest_.end();) {
    std::erase_if(topic->second, [this](const auto& group) { return group.second <= horizon_; });
    topic = topic->second.empty() ? latest_.erase(topic) : std::next(topic);
  }
}

}  // namespace spillway::cluster
