// The connection to one other node, which carries typed messages in both directions. Outgoing
// messages are batched through an Outbox, so a slow node is treated like a slow client: its backlog
// spills, and delays nobody else. It is a policy::Peer only so that back-pressure can pause it.
// Owned by the realm's thread.
#pragma once

#include <memory>
#include <string>

#include "cluster/environment.hpp"
#include "cluster/link/packet_slicer.hpp"
#include "cluster/link/reliable_stream.hpp"
#include "cluster/wire.hpp"

namespace spillway::cluster {

// The numeric values are part of the link format.
enum class LinkMessage : std::uint8_t {
  lost,  // messages were dropped at this point, and will not be resent
  event,
  epoch_mark,
  to_callee,
  to_dealer,
  kill,
  backlog_request,
  backlog_report,
  to_leader,
  from_leader,
  fenced,
  resume_claim,
  resume_refusal,
  resume_offer,
  resume_record,
  resume_marker,
  resume_abort,
  resume_losses,
  parked_request,
  parked_report,
  ended_session,
  slow_episode,
};
inline constexpr std::size_t kLinkMessageTypes = 22;

class PeerLink final : private ReliableStream::Owner,
                       private policy::Outbox::Owner,
                       private policy::NullPeer {
 public:
  enum class Health : std::uint8_t { up, slow, unreachable };

  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void on_message(PeerLink& link, LinkMessage kind, wire::Reader& fields) = 0;
    // Called after the last of the messages that arrived together.
    virtual void on_drained(PeerLink& link) = 0;
    virtual void on_health(PeerLink& link) = 0;
    // This node has dropped its backlog for the peer.
    virtual void on_overflow(PeerLink& link) = 0;
  };

  struct Config {
    MemberId self;
    MemberId other;
    std::string node;     // the peer's name
    std::string subject;  // where the peer receives packets
    Duration lease;       // the peer's, after which it takes this link for silent
  };

  PeerLink(const Environment& environment, const Log& log, Handler& handler, Config config);
  ~PeerLink() override;

  MemberId member() const { return config_.other; }
  const std::string& node() const { return config_.node; }
  Health health() const { return health_; }
  // How far the peer has applied the state log.
  Position peer_applied() const { return peer_applied_; }
  // The bytes that the peer has not acknowledged, whether sent or not.
  std::uint64_t queued_bytes() const;

  template <class... Fields>
  void send(LinkMessage kind, const Fields&... fields) {
    const auto size = static_cast<std::uint32_t>((sizeof kind + ... + wire::size_of(fields)));
    wire::put(batch_, size, kind, fields...);
    flusher_.request();
    if (batch_.size() >= kBatchSize || link_session_.congested) [[unlikely]] {
      on_heavy_load();
    }
  }
  void flush();

  void receive(const Packet& packet);
  // The next few heartbeats repeat it, since it may be lost.
  void send_status();
  // Call it regularly. It also updates health(). An idle link skips most heartbeats.
  void heartbeat();

 private:
  static constexpr std::size_t kBatchSize = std::size_t{64} << 10;
  static constexpr unsigned kRepeats = 3;

  void transmit(std::string_view packet) override;
  std::size_t max_packet() const override { return environment_.bus.max_payload(); }
  Position applied() const override { return log_.applied(); }
  bool can_receive() const override;
  void on_bytes(std::string_view bytes) override;
  void on_writable() override { outbox_->on_writable(); }

  void schedule_flush() override { flusher_.request(); }
  std::function<void()> flush_waker() override { return flusher_.waker(); }
  void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t dropped) override;
  void on_evicted(policy::LimitKind reason) override;
  void on_congested(bool congested) override;

  void pause(bool paused) override;

  void on_heavy_load();
  void write_batch();
  void open_outbox();
  // Returns the trailing bytes of an incomplete message.
  std::string_view handle_messages(std::string_view bytes);
  void update_health();

  const Environment& environment_;
  const Log& log_;
  Handler& handler_;
  const Config config_;
  realm::Session link_session_;
  DeferredTask flusher_;
  ReliableStream stream_;
  PacketSlicer slicer_;
  std::unique_ptr<policy::Outbox> outbox_;
  std::string batch_;
  std::string partial_;
  Position peer_applied_ = 0;
  Instant last_received_;
  Instant last_heartbeat_;
  unsigned repeats_ = kRepeats;  // the heartbeats to send even if the link is idle
  Health health_ = Health::up;
  bool slow_ = false;
  bool evicted_ = false;
};

std::string_view name_of(PeerLink::Health health);

}  // namespace spillway::cluster
