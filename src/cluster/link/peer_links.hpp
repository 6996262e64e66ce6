// This node's links, one to each other member. It opens and closes them as members come and go, and
// dispatches incoming messages to the handler for their type. Owned by the realm's thread.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/throttled_log.hpp"
#include "cluster/link/peer_link.hpp"
#include "cluster/membership.hpp"

namespace spillway::cluster {

class PeerLinks final : private MembershipObserver, private PeerLink::Handler {
 public:
  enum class Break : std::uint8_t {
    incoming,  // some messages from the peer will never arrive
    outgoing,  // some messages to the peer will never arrive, or it has left
    silence,   // nothing is lost yet, but the peer is silent
  };

  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_link_opened(PeerLink& /*link*/) {}
    virtual void on_link_broken(PeerLink& /*link*/, Break /*how*/) {}
    virtual void on_link_health(PeerLink& /*link*/) {}
    virtual void on_link_closed(MemberId /*member*/) {}
    // The first follows each packet, and the second each run of messages that a packet delivers.
    virtual void on_link_packet() {}
    virtual void on_link_drained() {}
  };

  using MessageHandler = std::function<void(PeerLink&, wire::Reader&)>;

  PeerLinks(const Environment& environment, Membership& membership);

  void add_observer(Observer& observer) { observers_.push_back(&observer); }
  void handle(LinkMessage kind, MessageHandler handler) {
    handlers_.at(static_cast<std::size_t>(kind)) = std::move(handler);
  }

  // Null for this node itself, and for a member that is gone.
  PeerLink* find(MemberId member);
  const std::map<MemberId, std::unique_ptr<PeerLink>>& all() const { return links_; }

 private:
  void on_added(const Record& record) override;
  void on_removed(const Record& record, Removal removal) override;
  void on_node_joined() override;
  void on_node_left() override;
  void on_progress(const std::set<MemberId>& authors) override;

  void on_message(PeerLink& link, LinkMessage kind, wire::Reader& fields) override;
  void on_drained(PeerLink& link) override;
  void on_health(PeerLink& link) override;
  void on_overflow(PeerLink& link) override { report(link, Break::outgoing); }

  void on_packet(std::string_view bytes);
  void heartbeat();
  void report(PeerLink& link, Break how);
  void publish_node_state(const std::string& node, std::string_view state);
  std::string subject_of(MemberId member) const;

  const Environment& environment_;
  Membership& membership_;
  std::vector<Observer*> observers_;
  std::array<MessageHandler, kLinkMessageTypes> handlers_;
  std::map<MemberId, std::unique_ptr<PeerLink>> links_;
  std::unique_ptr<Bus::Subscription> inbox_;
  Timer heartbeat_timer_;
  ThrottledLog format_log_{environment_.timers(), 1};
};

}  // namespace spillway::cluster
