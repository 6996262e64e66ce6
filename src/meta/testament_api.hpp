// Events that a session leaves for the router to publish when it ends. It belongs to the realm's
// thread.
#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "realm/realm.hpp"

namespace spillway::meta {

class TestamentApi : private realm::Observer {
 public:
  explicit TestamentApi(realm::Realm& realm);

 private:
  struct Testament {
    std::string topic;
    wamp::OwnedPayload payload;
    Value options;
  };

  struct Bucket {
    std::vector<Testament> testaments;
    std::size_t bytes = 0;
  };

  // Null, with the call refused, if it names no scope.
  Bucket* bucket_of(const realm::ProcedureCall& call);
  void add(const realm::ProcedureCall& call);
  void flush(const realm::ProcedureCall& call);
  void on_leave(realm::Session& session) override;

  realm::Realm& realm_;
  // The scopes `detached` and `destroyed`, in the order that they are published.
  std::unordered_map<SessionId, std::array<Bucket, 2>> buckets_;
};

}  // namespace spillway::meta
