// Brings other nodes' invocations to this node's callees, and takes the answers back. The call
// itself stays with the dealer of the caller's node. It belongs to the realm's thread.
#pragma once

#include <map>
#include <unordered_map>

#include "cluster/link/links.hpp"
#include "cluster/sessions/proxies.hpp"
#include "wamp/decoder.hpp"

namespace spillway::cluster {

class Calls final : private realm::Observer, private Links::Observer {
 public:
  Calls(const Environment& environment, Links& links, const Proxies& proxies);

  // As Federation::relay_answer().
  bool relay_answer(realm::Session& callee, RequestId invocation, const wamp::Message& answer);

 private:
  // Each node numbers its invocations of a callee, and the callee needs one sequence.
  using Origin = std::pair<MemberId, RequestId>;
  struct Invocations {
    std::unordered_map<RequestId, Origin> origins;
    std::map<Origin, RequestId> own_ids;
    std::map<MemberId, RequestId> latest;
  };

  void on_leave(realm::Session& session) override;
  void on_link_broken(Link& link, Links::Break how) override;
  void on_link_closed(MemberId member) override;

  void to_callee(Link& link, wire::Reader& fields);
  void to_dealer(wire::Reader& fields);
  void invoke(Link& link, SessionId callee_id, wamp::Invocation invocation);
  void interrupt(Origin origin, SessionId callee_id, const Value& options);
  bool serves(const realm::Session& callee, const wamp::Invocation& invocation) const;
  void send_back(MemberId member, SessionId callee, Serializer serializer,
                 const wamp::Message& answer);
  void refuse(Origin origin, SessionId callee, const realm::Refusal& refusal);

  realm::Realm& realm_;
  Links& links_;
  const Proxies& proxies_;
  wamp::Decoder decoder_;
  std::unordered_map<SessionId, Invocations> callees_;
};

}  // namespace spillway::cluster
