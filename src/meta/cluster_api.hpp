// The spillway.cluster.* procedure and topic, which a standalone router has too. Called on the
// realm's thread.
#pragma once

#include <functional>

#include "realm/realm.hpp"

namespace spillway::meta {

inline void add_cluster_api(realm::ProcedureTable& table, std::function<Value()> status) {
  table.add({"spillway.cluster.status",
             realm::Scope::realm,
             {},
             [status = std::move(status)](const realm::ProcedureCall& call) {
               call.reply.result(status());
             }});
  table.add_topic(realm::kOnNode, realm::Scope::realm);
}

// A standalone router's status: a cluster with one node, named "local".
inline Value standalone_status(realm::Realm& realm) {
  const Value node{{"node", "local"},
                   {"state", "up"},
                   {"sessions", realm.sessions().size()},
                   {"applied", 0},
                   {"queued_bytes", 0}};
  return {{"node", "local"},   {"nodes", Value::array({node})},
          {"leader", "local"}, {"applied", 0},
          {"lag", 0},          {"checksum", nullptr},
          {"rebuilds", 0},     {"gone", Value::array()}};
}

}  // namespace spillway::meta
