// The testament procedures, by which a session leaves events for the router to publish when it
// ends. Owned by the realm's thread.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "realm/realm.hpp"

namespace spillway::meta {

class TestamentApi : private realm::Observer {
 public:
  explicit TestamentApi(realm::Realm& realm);

 private:
  struct Bucket {
    std::vector<realm::Testament> testaments;
    std::size_t bytes = 0;
  };

  void add(const realm::ProcedureCall& call);
  void flush(const realm::ProcedureCall& call);
  void on_leave(realm::Session& session) override;

  realm::Realm& realm_;
  // One for each scope.
  std::unordered_map<SessionId, std::array<Bucket, 2>> buckets_;
};

}  // namespace spillway::meta
