#include "cluster/store/response_sequencer.hpp"

#include <utility>

namespace spillway::cluster::jetstore {
namespace {

constexpr std::size_t kSlotBytes = 256;

}  // namespace

void ResponseSequencer::then(const Lane& lane, std::function<void()> action) {
  reserve(lane, Done([action = std::move(action)](const auto& /*done*/) { action(); }))(kDone);
}

void ResponseSequencer::after_all(std::function<void()> action) {
  groups_.back().action = std::move(action);
  groups_.emplace_back();
  bytes_ += kSlotBytes;
  if (!deliver_timer_.running()) deliver_timer_.start({});
}

void ResponseSequencer::resume(const Lane& lane) {
  lanes_[lane].is_paused = false;
  wake(lane);
}

std::pair<ResponseSequencer::Lanes::iterator, ResponseSequencer::Slot*> ResponseSequencer::add_slot(
    const Lane& lane, std::size_t bytes) {
  const auto place = lanes_.try_emplace(lane).first;
  Slot& slot = place->second.slots.emplace_back(Slot{kSlotBytes + bytes, &groups_.back()});
  ++slot.group->undelivered;
  bytes_ += slot.bytes;
  return {place, &slot};
}

void ResponseSequencer::wake(const Lane& lane) {
  woken_.push_back(lane);
  if (!deliver_timer_.running()) deliver_timer_.start({});
}

void ResponseSequencer::deliver() {
  end_groups();
  for (; !woken_.empty(); woken_.pop_front()) {
    while (deliver_next(woken_.front())) end_groups();
  }
}

bool ResponseSequencer::deliver_next(const Lane& lane) {
  const auto place = lanes_.find(lane);
  if (place == lanes_.end() || place->second.is_paused) return false;
  std::list<Slot>& slots = place->second.slots;
  if (slots.empty()) {
    lanes_.erase(place);
    return false;
  }
  if (!slots.front().deliver) return false;
  const Slot slot = std::move(slots.front());
  slots.pop_front();
  --slot.group->undelivered;
  bytes_ -= slot.bytes;
  if (!muted_) slot.deliver();
  return true;
}

void ResponseSequencer::end_groups() {
  while (groups_.size() > 1 && groups_.front().undelivered == 0) {
    const Group group = std::move(groups_.front());
    groups_.pop_front();
    bytes_ -= kSlotBytes;
    if (!muted_) group.action();
  }
}

}  // namespace spillway::cluster::jetstore
