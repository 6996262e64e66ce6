// All that this node sends to one other, and gets from it, as records. They go in batches through
// an outbox, so a slow node is a slow client: its backlog spills, and holds up nobody. It belongs
// to the realm's thread.
#pragma once

#include <memory>
#include <string>

#include "cluster/environment.hpp"
#include "cluster/link/channel.hpp"
#include "cluster/wire.hpp"

namespace spillway::cluster {

// Their numbers are part of the links' format.
enum class Record : std::uint8_t {
  lost,  // records are missing here, for good
  event,
  epoch_mark,
  to_callee,
  to_dealer,
  kill,
  ask_backlog,
  backlog,
  to_leader,
  from_leader,
  fenced,
};
inline constexpr std::size_t kRecordKinds = 11;

// A peer that hears nothing, for a session that only stands in for something.
class SilentPeer : public policy::Peer {
 public:
  explicit SilentPeer(policy::PeerInfo info = {}) : info_(std::move(info)) {}

  const policy::PeerInfo& info() const override { return info_; }
  void send(const FrameRef& /*frame*/) override {}
  void set_policy(const SlowClientPolicy& /*policy*/) override {}
  void pause(bool /*paused*/) override {}
  void report_backlog(std::function<void(const policy::BacklogReport&)> /*answer*/) override {}
  void close(policy::Farewell /*farewell*/) override {}

 private:
  policy::PeerInfo info_;
};

class Link final : private Channel::Owner, private policy::Outbox::Owner, private SilentPeer {
 public:
  enum class Health : std::uint8_t { up, slow, unreachable };

  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void on_record(Link& link, Record kind, wire::Reader& fields) = 0;
    // The last of a run of records has been handled.
    virtual void on_drained(Link& link) = 0;
    virtual void on_health(Link& link) = 0;
    // This node has dropped records for the other.
    virtual void on_overflow(Link& link) = 0;
  };

  struct Ends {
    MemberId self;
    MemberId other;
    std::string node;     // the other's name
    std::string subject;  // that it listens on
  };

  Link(const Environment& environment, const Log& log, Handler& handler, Ends ends);
  ~Link() override;

  MemberId member() const { return ends_.other; }
  const std::string& node() const { return ends_.node; }
  Health health() const { return health_; }
  // How far the other node has applied the shared log.
  Position applied_there() const { return applied_there_; }
  // What it has not acknowledged.
  std::uint64_t queued_bytes() const;

  template <class... Fields>
  void send(Record kind, const Fields&... fields) {
    const auto size = static_cast<std::uint32_t>((sizeof kind + ... + wire::size_of(fields)));
    wire::put(batch_, size, kind, fields...);
    flusher_.request();
    if (batch_.size() >= kBatchSize || stand_in_.congested) [[unlikely]] {
      on_heavy_load();
    }
  }
  void flush();

  void receive(const Packet& packet);
  void send_status() { channel_.send_status(); }
  // To be called regularly.
  void beat();

 private:
  static constexpr std::size_t kBatchSize = std::size_t{64} << 10;

  void transmit(std::string_view packet) override;
  std::size_t max_packet() const override { return environment_.bus.max_payload(); }
  Position applied() const override { return log_.applied(); }
  bool wants_more() const override;
  void on_bytes(std::string_view bytes) override;
  void on_writable() override { outbox_->on_writable(); }

  void schedule_flush() override { flusher_.request(); }
  std::function<void()> flush_waker() override { return flusher_.waker(); }
  void on_slow(policy::Bound limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t dropped) override;
  void on_evicted(policy::Bound reason) override;
  void on_congested(bool congested) override;

  void pause(bool paused) override;

  void on_heavy_load();
  void write_batch();
  void open_outbox();
  // Returns what is left: the start of a record.
  std::string_view handle_records(std::string_view bytes);
  void review_health();

  const Environment& environment_;
  const Log& log_;
  Handler& handler_;
  const Ends ends_;
  realm::Session stand_in_;
  Deferred flusher_;
  Channel channel_;
  std::unique_ptr<policy::Outbox> outbox_;
  std::string batch_;
  std::string partial_;
  Position applied_there_ = 0;
  Instant last_heard_;
  Health health_ = Health::up;
  bool slow_ = false;
  bool evicted_ = false;
};

std::string_view name_of(Link::Health health);

}  // namespace spillway::cluster
