#include "meta/cluster_api.hpp"

namespace spillway::meta {

void add_cluster_api(realm::ProcedureTable& table, std::function<Value()> status) {
  table.add({"spillway.cluster.status",
             realm::Scope::realm,
             {},
             [status = std::move(status)](const realm::ProcedureCall& call) {
               call.reply.result(status());
             }});
  table.add_topic(realm::kOnNode, realm::Scope::realm);
}

Value status_alone(realm::Realm& realm) {
  const Value node{{"node", "local"},
                   {"state", "up"},
                   {"sessions", realm.sessions().size()},
                   {"applied", 0},
                   {"queued_bytes", 0}};
  return {{"node", "local"}, {"nodes", Value::array({node})}, {"leader", "local"}, {"applied", 0},
          {"lag", 0},        {"checksum", nullptr},           {"rebuilds", 0}};
}

}  // namespace spillway::meta
