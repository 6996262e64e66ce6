#include "policy/fair_scheduler.hpp"

#include <algorithm>

namespace spillway::policy {

void FairScheduler::begin_first_slice() {
  const Instant now = timers_.now();
  turn_began_ = std::min(turn_began_, now);
  begin_slice(now + (now - turn_began_ < kFirstSlicesPerTurn ? kFirstSlice : kShortestSlice));
}

void FairScheduler::enqueue(Client& client) {
  if (!client.is_linked()) queue_.push_back(client);
}

bool FairScheduler::admit_new(Client& client) {
  if (new_clients_.empty() && new_in_turn_++ < kNewClientsPerTurn) return true;
  if (!client.is_linked()) new_clients_.push_back(client);
  return false;
}

void FairScheduler::end_turn() {
  turn_began_ = Instant::max();
  new_in_turn_ = 0;
  for (std::size_t left = kNewClientsPerTurn; left > 0 && !new_clients_.empty(); --left) {
    queue_.splice(queue_.end(), new_clients_, new_clients_.begin());
  }
  if (queue_.empty()) return;
  // The more clients wait, the shorter their slices, so that a round of the queue stays short.
  Duration::rep count = 0;
  for (auto at = queue_.begin(); at != queue_.end() && count < kQueueTimePerTurn / kShortestSlice;
       ++at) {
    ++count;
  }
  const Duration slice = kQueueTimePerTurn / count;
  Instant now = timers_.now();
  for (const Instant end = now + kQueueTimePerTurn; now < end && !queue_.empty();
       now = timers_.now()) {
    Client& client = queue_.front();
    queue_.pop_front();
    begin_slice(std::min(now + slice, end));
    client.run_slice();
  }
}

void FairScheduler::begin_slice(Instant end) {
  slice_end_ = end;
  until_check_ = kCheapMessagesPerCheck;
}

bool FairScheduler::check_clock() {
  until_check_ = kCheapMessagesPerCheck;
  return timers_.now() >= slice_end_;
}

}  // namespace spillway::policy
