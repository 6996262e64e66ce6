// Carries WAMP messages between a provider's node and the leader, which may be the same node. A
// message never overtakes the log: it is handled only once the receiver has applied all that the
// sender had proposed before it. Owned by the realm's thread.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "cluster/link/peer_links.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::cluster {

class LeaderChannel final : private MembershipObserver {
 public:
  using Handler = std::function<void(SessionId, wamp::Message&)>;

  LeaderChannel(const Environment& environment, Membership& membership, PeerLinks& links);

  void set_handler(LinkMessage kind, Handler handler);
  // The frame must be in MessagePack.
  void send(MemberId to, LinkMessage kind, SessionId session, FrameRef frame);

 private:
  struct QueuedMessage {
    std::uint64_t due;  // a proposal id when outgoing, a log position when incoming
    MemberId to;
    LinkMessage kind;
    SessionId session;
    FrameRef frame;
  };

  void on_progress(const std::set<MemberId>& /*authors*/) override { deliver_ready(); }
  void on_node_left() override;

  void deliver_ready();

  Membership& membership_;
  PeerLinks& links_;
  wamp::Decoder decoder_;
  std::map<LinkMessage, Handler> handlers_;
  std::deque<QueuedMessage> outgoing_;
  std::deque<QueuedMessage> incoming_;
  DeferredTask deliver_task_;
};

}  // namespace spillway::cluster
