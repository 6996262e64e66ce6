// Delivers invocations from other nodes to this node's callees, and sends the replies back. The
// call's state stays in the dealer of the caller's node. Owned by the realm's thread.
#pragma once

#include <map>
#include <unordered_map>

#include "cluster/link/peer_links.hpp"
#include "cluster/sessions/session_proxies.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::cluster {

class CallRelay final : private realm::Observer, private PeerLinks::Observer {
 public:
  CallRelay(const Environment& environment, PeerLinks& links, const SessionProxies& proxies);

  // Returns whether this YIELD or ERROR answers another node's invocation, and was sent there.
  bool relay_response(realm::Session& callee, RequestId invocation, const wamp::Message& answer);

 private:
  // A calling node and its invocation id. Each node numbers its own invocations, but the callee
  // must see one sequence, so they are renumbered here.
  using Origin = std::pair<MemberId, RequestId>;
  struct Invocations {
    std::unordered_map<RequestId, Origin> origins;
    std::map<Origin, RequestId> own_ids;
    std::map<MemberId, RequestId> latest;
  };

  void on_leave(realm::Session& session) override;
  void on_link_broken(PeerLink& link, PeerLinks::Break how) override;
  void on_link_closed(MemberId member) override;

  void to_callee(PeerLink& link, wire::Reader& fields);
  void to_dealer(wire::Reader& fields);
  void invoke(PeerLink& link, SessionId callee_id, wamp::Invocation invocation);
  void interrupt(Origin origin, SessionId callee_id, const Value& options);
  // Null unless the session serves this invocation.
  const realm::Callee* callee_for(const realm::Session& callee,
                                  const wamp::Invocation& invocation) const;
  void send_reply(MemberId member, SessionId callee, Serializer serializer,
                  const wamp::Message& answer);
  void refuse(Origin origin, SessionId callee, const realm::WampError& refusal, Value details = {});

  realm::Realm& realm_;
  PeerLinks& links_;
  const SessionProxies& proxies_;
  wamp::Decoder decoder_;
  std::unordered_map<SessionId, Invocations> callees_;
};

}  // namespace spillway::cluster
