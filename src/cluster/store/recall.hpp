// Finds out which messages NATS has stored, of those that got no answer. It belongs to the realm's
// thread.
//
// It only reads. Asking with a message that NATS must refuse would be quicker, but from 2.10 on the
// id of a refused message stays taken, and refusals let a restarted replica lose count.
#pragma once

#include <map>
#include <set>

#include "cluster/store/site.hpp"

namespace spillway::cluster::jetstore {

struct Doubts {
  std::uint64_t after = 0;  // a message that was stored before any of them was sent
  std::set<std::string> ids;
  std::set<std::string> subjects;  // that theirs match
};

// The sequences of those that are stored, by id.
using Recalled = std::map<std::string, std::uint64_t>;

// One attempt.
void recall(Site& site, Doubts doubts, Answer<Recalled> answer);

}  // namespace spillway::cluster::jetstore
