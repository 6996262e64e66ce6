// Turns a parked State into records, and records into a parked State: for another node, or for the
// file that carries states over a restart. Owned by the realm's thread.
//
// A state is one `state` record, then its frames in order, then `end_of_state`. The state record is
// a MessagePack dictionary. A frame's record is its FrameKind in one byte, and then its bytes.
#pragma once

#include <map>

#include "resume/registry.hpp"

namespace spillway::resume {

// The values are part of the stored format, and of the link format.
enum class RecordType : std::uint8_t {
  state,
  sent_frame,  // the client may have it
  unsent_frame,
  end_of_state,  // holds the reason of a gap notice, if the state is not complete
  losses,        // from LostStates::encode()
  end_of_file,
};

class RecordSink {
 public:
  virtual ~RecordSink() = default;
  virtual bool has_room() const = 0;
  virtual void write(RecordType type, std::string_view bytes) = 0;
};

class Exporter final : private QueueReader {
 public:
  // Writes the `state` record. The state must be parked.
  Exporter(Registry& registry, State& state, RecordSink& sink);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  ~Exporter() override;

  // Null once a limit has ended the state.
  State* state() const;
  // Moves frames to the sink while it has room. Returns false if more are left.
  bool write_frames();
  // Writes `end_of_state`, and ends the state here. The gap reason is empty if nothing is missing.
  void finish(std::string_view gap_reason, Ending why);

 private:
  bool has_room() const override { return sink_.has_room(); }
  void take(const FrameRef& frame, bool was_sent) override;

  Registry& registry_;
  RecordSink& sink_;
  const Key key_;
  const SessionId parked_;
  bool is_reading_ = false;
};

class Importer {
 public:
  // Creates the parked state from its `state` record. Fails if that is damaged, or the key is in
  // use. `accepts_event` decides which new events the state gets, until finish().
  static Expected<Importer> begin(Registry& registry, std::string_view record,
                                  std::function<bool()> accepts_event = {});

  // Null once a limit has ended the state.
  State* state() const;
  void add_frame(RecordType type, std::string_view record);
  // Applies the budgets now. Returns whether the disk must catch up before more is added.
  bool must_wait() const;
  void finish(std::string_view gap_reason) const;

 private:
  Importer(Registry& registry, const State& state)
      : registry_(&registry), key_(state.id()), parked_(state.parked()->id) {}

  FrameRef share_payload(const FrameRef& event);
  void add_notice(State& state, bool was_sent, std::string_view bytes);
  const realm::Subscription* find(SubscriptionId exported) const;

  Registry* registry_;
  Key key_;
  SessionId parked_;
  std::map<SubscriptionId, SubscriptionId> subscriptions_;  // from the exported ids to this realm's
  FrameRef base_;  // the latest large event that is held whole
};

}  // namespace spillway::resume
