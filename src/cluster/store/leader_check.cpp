#include "cluster/store/leader_check.hpp"

#include "policy/log.hpp"

namespace spillway::cluster::jetstore {

void LeaderCheck::look() {
  if (asking_) return;
  if (site_.leader() != leader_) return compare();
  certain_ = newest_;
  if (site_.last_message() != newest_.message) take_sample();
}

void LeaderCheck::take_sample() {
  asking_ = true;
  site_.caller.get(site_.events(), {{"seq", site_.last_message()}},
                   [this](const Expected<Found>& found) {
                     asking_ = false;
                     if (found && *found) newest_ = {(*found)->sequence, (*found)->id};
                   });
}

void LeaderCheck::compare() {
  const auto conclude = [this, leader = site_.leader()](const Expected<Found>& found) {
    asking_ = false;
    if (!found) return;
    if (*found && (*found)->id != certain_.id) {
      on_difference_({fmt::format(
          "the NATS servers {} and {} hold different events as number {} of stream {}, and the "
          "second now leads: readers may have skipped or repeated events",
          quote(leader_), quote(leader), certain_.message + site_.state().offset,
          quote(site_.name()))});
    }
    leader_ = leader;
    certain_ = newest_ = *found ? Sample{certain_.message, (*found)->id} : Sample{};
  };
  if (certain_.message == 0) return conclude(Found{});
  asking_ = true;
  site_.caller.get(site_.events(), {{"seq", certain_.message}}, conclude);
}

}  // namespace spillway::cluster::jetstore
