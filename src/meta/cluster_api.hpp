// The cluster's procedure and topic, which a router on its own has too. They belong to the realm's
// thread.
#pragma once

#include <functional>

#include "realm/realm.hpp"

namespace spillway::meta {

void add_cluster_api(realm::ProcedureTable& table, std::function<Value()> status);

// The status of a cluster whose only node is called "local".
Value status_alone(realm::Realm& realm);

}  // namespace spillway::meta
