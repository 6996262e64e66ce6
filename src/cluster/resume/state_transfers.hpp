// Moves a resumable client's state from one node to another, so that no event is lost or repeated
// though publishers go on. Owned by the realm's thread.
//
// 1. The receiver claims the state, and the sender parks it and sends its subscriptions.
// 2. The receiver subscribes to them through the state log, and then adds an `update` entry.
// 3. Every node that applies the entry sends a marker to both, in order with its events.
// 4. Of each node's events, the sender queues those before the marker, and the receiver the rest.
// 5. With every marker in, the sender passes its queue on, and the receiver puts that in front.
#pragma once

#include <map>
#include <set>

#include "cluster/sessions/event_forwarder.hpp"
#include "resume/transfer.hpp"

namespace spillway::cluster {

class StateTransfers final : private MembershipObserver, private PeerLinks::Observer {
 public:
  // The values of both are part of the link format.
  enum class Claim : std::uint8_t {
    for_login,
    for_offer,  // the state's node is stopping
    discard,    // this node has a state of the same client
  };
  enum class Outcome : std::uint8_t { moved, absent, busy, lost };
  using OnOutcome = std::function<void(const resume::Key&, Outcome)>;

  StateTransfers(const Environment& environment, Membership& membership, PeerLinks& links,
                 const EventForwarder& events);

  // Called in a turn of its own, when a claim or a transfer in either direction has ended.
  void set_handler(OnOutcome handler) { on_outcome_ = std::move(handler); }
  // There must be no transfer of that key.
  void claim(const resume::Key& key, PeerLink& holder, Claim purpose);
  bool contains(const resume::Key& key) const { return transfers_.contains(key); }
  bool is_busy() const { return !transfers_.empty(); }

 private:
  struct Transfer final : resume::RecordSink {
    Transfer(PeerLinks& all_links, const resume::Key& of, std::uint64_t number, MemberId other,
             Instant now)
        : links(all_links), key(of), token(number), peer(other), began(now) {}

    bool has_room() const override;
    void write(resume::RecordType type, std::string_view bytes) override;

    PeerLinks& links;
    const resume::Key key;
    const std::uint64_t token;  // tells this transfer's messages from those of an earlier one
    const MemberId peer;
    const Instant began;
    std::set<MemberId> marked;
    std::optional<std::set<MemberId>> members;  // as of the `update` entry
    std::optional<resume::Exporter> exporter;
    bool is_exporting = false;
    std::optional<resume::Importer> importer;
    std::optional<std::string> end_reason;  // from the `end_of_state` record
    std::optional<Outcome> refusal;
    bool has_failed = false;
  };

  void on_updated(const SessionRecord& session_record) override;
  void on_link_broken(PeerLink& link, PeerLinks::Break how) override;

  void on_claim(PeerLink& link, wire::Reader& fields);
  void on_record(PeerLink& link, wire::Reader& fields);
  void begin_import(Transfer& transfer, std::string_view record);
  // Reads a message's key and token. Null if that transfer has ended.
  Transfer* find(wire::Reader& fields);
  Transfer& add(const resume::Key& key, std::uint64_t token, MemberId peer);
  void schedule(const Transfer& transfer);

  // Whether the event that is being routed comes after its node's marker.
  bool is_past_marker(const resume::Key& key) const;
  bool has_all_markers(const Transfer& transfer) const;
  void advance_all();
  void advance(const resume::Key& key);
  std::optional<Outcome> advance_export(Transfer& transfer);
  std::optional<Outcome> advance_import(Transfer& transfer);
  void send_abort(const Transfer& transfer);
  Duration marker_timeout() const { return 2 * environment_.settings.lease; }

  const Environment& environment_;
  resume::Registry& registry_;
  Membership& membership_;
  PeerLinks& links_;
  const EventForwarder& events_;
  OnOutcome on_outcome_;
  std::map<resume::Key, Transfer> transfers_;
  std::set<resume::Key> ready_;
  DeferredTask advance_ready_;
  Timer ticker_{environment_.timers(), [this] { advance_all(); }};
  Instant last_record_;  // of any transfer, as many may share one link
};

}  // namespace spillway::cluster
