#include "cluster/log/jetstream_log.hpp"

#include <array>
#include <utility>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "cluster/log/batch_sender.hpp"
#include "cluster/log/log_maintenance.hpp"
#include "cluster/log/log_reader.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr std::chrono::milliseconds kTickInterval{50};
constexpr std::chrono::seconds kLongPause{1};
// After applying messages for this long, the log lets the thread's other work run.
constexpr std::chrono::milliseconds kApplySlice{5};

// Queries the stream's bounds, restores the newest snapshot, and then applies what the LogReader
// yields. It starts again from the first step if the stream was wiped or the state has diverged.
class JetStreamLog final : public Log {
 public:
  JetStreamLog(Bus& bus, Timers& timers, const LogStream& stream, StateMachine& machine,
               LogTuning tuning)
      : bus_(bus), timers_(timers), stream_(stream), machine_(machine), tuning_(tuning) {
    tick_timer_.start({});
  }

  ProposalId propose(std::string entry) override {
    step_soon();
    return sender_.proposals().add(std::move(entry));
  }
  ProposalId propose_urgently(std::string entry) override {
    step_soon();
    return kUrgentProposals + urgent_sender_.proposals().add(std::move(entry));
  }
  void abandon() override {
    for (BatchSender* sender : senders()) sender->proposals().abandon();
  }

  ProposalId proposed() const override { return sender_.proposals().proposed(); }
  ProposalId settled() const override { return sender_.proposals().settled(); }
  std::size_t unsettled_bytes() const override { return sender_.proposals().bytes(); }

  bool caught_up() const override { return caught_up_; }
  Position applied() const override { return sequencer_.position(); }
  std::uint64_t lag() const override {
    return reader_.known() - std::min(reader_.known(), sequencer_.sequence());
  }
  std::uint64_t rebuilds() const override { return rebuilds_; }
  std::optional<ClusterError> error() const override {
    if (phase_ == Phase::halted) return newer_format_in(stream_.name());
    if (auto error = bus_.error()) return error;
    if (error_) return error_;
    const auto error = urgent_sender_.error();
    return error ? error : sender_.error();
  }

 private:
  enum class Phase : std::uint8_t {
    opening,    // waiting for the stream's bounds
    restoring,  // reading the snapshot
    reading,    // following the stream
    halted,     // permanently, at a message in a newer format
  };

  struct Mark {
    Sequence sequence;
    std::size_t digest;
  };

  std::array<BatchSender*, 2> senders() { return {&urgent_sender_, &sender_}; }

  // Runs periodically, and retries whatever has failed.
  void tick() {
    if (phase_ == Phase::halted) return;
    tick_timer_.start(kTickInterval);
    note_interruption();
    if (bus_.error()) {
      poll_at_ = {};
      return;
    }
    if (!polling_ && phase_ != Phase::restoring && timers_.now() >= poll_at_) get_bounds();
    if (phase_ != Phase::reading) return;
    if (unverified_ && !verifying_) verify_last_message();
    if (!snapshot_reader_) reader_.retry();
    step();
    if (phase_ == Phase::reading && maintenance_.process_results()) {
      ++rebuilds_;
      reopen();
    }
  }

  // Marks the last message for verification after this node was cut off or frozen: meanwhile the
  // stream may have been truncated, and have grown again.
  void note_interruption() {
    const Instant now = timers_.now();
    const bool was_frozen = now - std::exchange(last_awake_, now) > kLongPause;
    const bool was_cut_off = std::exchange(connection_, bus_.connections()) != bus_.connections();
    if (!unverified_ && (was_frozen || was_cut_off)) unverified_ = last_taken_;
  }

  // A missing message means a compacted or shortened stream. Normal reading detects both.
  void verify_last_message() {
    verifying_ = true;
    stream_.get(unverified_->sequence, [this](const Expected<nats::Found, ClusterError>& found) {
      verifying_ = false;
      if (!found) return;
      const std::size_t digest = std::exchange(unverified_, std::nullopt)->digest;
      if (*found && std::hash<std::string>{}((*found)->data) != digest) on_wiped();
    });
  }

  // Queries the stream's last sequence, which reveals live messages that were lost.
  void get_bounds() {
    polling_ = true;
    stream_.get_bounds(
        [this, known = reader_.known()](Expected<LogStream::Bounds, ClusterError> bounds) {
          polling_ = false;
          if (!bounds) return back_off(bounds.error());
          if (!missing_since_) error_.reset();
          bounds_ = *bounds;
          if (bounds->last < known) return probe_for_wipe(known);
          poll_at_ = timers_.now() + tuning_.poll_after;
          reader_.note_sequence(bounds->last);
          if (phase_ == Phase::opening) {
            phase_ = Phase::restoring;
            read_snapshot(0);
          }
          step_soon();
        });
  }

  void back_off(const ClusterError& error) {
    error_ = error;
    poll_at_ =
        timers_.now() + (error.kind == ClusterError::Kind::refused ? kLongPause : kTickInterval);
  }

  // The stream seems to end before `known`. A new stream leader may answer before it has applied
  // all committed messages, so only the sequence given to a new message proves a loss.
  void probe_for_wipe(Sequence known) {
    polling_ = true;
    stream_.append({sequencer_.generation(), writer_, ChecksumRequest{}},
                   [this, known](auto stored) {
                     polling_ = false;
                     if (!stored) return back_off(stored.error());
                     if (*stored <= known) on_wiped();
                   });
  }

  void reopen() {
    phase_ = Phase::opening;
    caught_up_ = polling_ = verifying_ = false;
    poll_at_ = {};
    unverified_.reset();
    last_taken_.reset();
    stream_.cancel_calls();
    snapshot_reader_.reset();
    reader_.seek(0);
    maintenance_.stop();
    for (BatchSender* sender : senders()) sender->start_over();
  }

  void read_snapshot(Sequence beyond) {
    snapshot_reader_ = std::make_unique<SnapshotReader>(stream_, beyond, [this](auto snapshot) {
      snapshot_reader_.reset();
      if (!snapshot) {
        if (phase_ == Phase::restoring) phase_ = Phase::opening;
        back_off(snapshot.error());
        if (phase_ == Phase::opening) request_snapshot();
      } else if (phase_ == Phase::restoring || *snapshot) {
        restore(snapshot->value_or(""));
      } else {
        on_lost_message();
      }
    });
  }

  void restore(std::string_view snapshot) {
    auto parts = snapshot.empty() ? std::pair<LogSequencer, std::string_view>()
                                  : LogSequencer::restore(snapshot);
    if (!parts) return halt();
    // The reader has got past this snapshot in the meantime.
    if (phase_ == Phase::reading && parts->first.sequence() <= sequencer_.sequence()) return;
    sequencer_ = std::move(parts->first);
    reader_.note_sequence(sequencer_.sequence());
    reader_.seek(sequencer_.sequence() + 1);
    catch_up_target_ = reader_.known();
    phase_ = Phase::reading;
    caught_up_ = false;
    changed_ = true;
    missing_since_.reset();
    snapshot_request_at_.reset();
    maintenance_.on_restored(snapshot.size());
    machine_.restore(parts->second);
    step();
  }

  // Asks the other nodes for a new snapshot, but only once the problem has lasted a while.
  void request_snapshot() {
    const Instant now = timers_.now();
    if (snapshot_request_at_ && now < *snapshot_request_at_) return;
    if (snapshot_request_at_) stream_.append({0, writer_, SnapshotRequest{}}, {});
    snapshot_request_at_ = now + (snapshot_request_at_ ? 3 * kLongPause : kLongPause);
  }

  // The stream lacks the next message, and no snapshot covers it.
  void on_lost_message() {
    const Sequence next = sequencer_.sequence() + 1;
    if (next > bounds_.last) return;
    if (!missing_since_) missing_since_ = timers_.now();
    error_ = {ClusterError::Kind::no_responders,
              fmt::format("NATS has lost message {} of {}", next, stream_.name())};
    request_snapshot();
    if (timers_.now() - *missing_since_ < tuning_.skip_after) return;
    spdlog::error("{}, and no node has a snapshot to make up for it: going on without",
                  error_->message);
    sequencer_.advance_to(std::max(next + 1, bounds_.first) - 1);
    reader_.seek(sequencer_.sequence() + 1);
    step_soon();
  }

  void halt() {
    phase_ = Phase::halted;
    stream_.cancel_calls();
    snapshot_reader_.reset();
    maintenance_.stop();
    for (BatchSender* sender : senders()) sender->start_over();
    spdlog::error("{}", newer_format_in(stream_.name()).message);
  }

  void step_soon() {
    if (!step_.running()) step_.start({});
  }

  void step() {
    note_interruption();
    for (const Instant end = timers_.now() + kApplySlice; phase_ == Phase::reading;) {
      const auto stored = reader_.take();
      if (!stored) break;
      take(*stored);
      if (timers_.now() < end) continue;
      step_soon();
      break;
    }
    if (phase_ != Phase::reading) return;
    reader_.fetch();
    if (!caught_up_ && sequencer_.sequence() >= catch_up_target_) {
      caught_up_ = ever_caught_up_ = changed_ = true;
    }
    max_position_ = std::max(max_position_, sequencer_.position());
    for (BatchSender* sender : senders()) sender->settle(sequencer_);
    if (caught_up_ && !bus_.error()) {
      // One sender is enough to start a generation.
      if (sequencer_.generation() != 0) urgent_sender_.send(sequencer_, max_position_);
      sender_.send(sequencer_, max_position_);
    }
    if (caught_up_ && sequencer_.generation() != 0 && std::exchange(saw_other_generation_, false)) {
      // Any message of this generation tells nodes in an older one that theirs has ended.
      stream_.append({sequencer_.generation(), writer_, ChecksumRequest{}}, {});
    }
    if (ever_caught_up_ && std::exchange(changed_, false)) machine_.on_progress();
  }

  // Either the writer or this node is in an old generation. Only rereading the stream shows which.
  bool is_of_other_generation(const Message& message) const {
    return sequencer_.generation() != 0 && message.generation != sequencer_.generation() &&
           !std::holds_alternative<GenerationHeader>(message.body) &&
           !std::holds_alternative<SnapshotRequest>(message.body);
  }

  void on_wiped() {
    spdlog::error("the stream {} was wiped or has lost its end: starting again from what it holds",
                  stream_.name());
    reader_.reset();
    reopen();
    machine_.on_rewound();
  }

  void on_old(std::string_view bytes, bool again) {
    const auto message = decode(bytes);
    if (phase_ != Phase::reading || !message) return;
    const bool begins_anew = again && message->generation != sequencer_.generation() &&
                             std::holds_alternative<GenerationHeader>(message->body);
    if (begins_anew || is_of_other_generation(*message)) on_wiped();
  }

  void on_stored(Sequence stored, Sequence seen) {
    if (stored <= seen) return on_wiped();
    reader_.note_sequence(stored);
    step_soon();
  }

  void take(const nats::StoredMessage& stored) {
    const auto message = decode(stored.data);
    if (!message && message.error() == DecodeError::newer_format) return halt();
    if (message && is_of_other_generation(*message) && stored.sequence > catch_up_target_)
      return on_wiped();
    sequencer_.advance_to(stored.sequence);
    last_taken_ = {stored.sequence, std::hash<std::string>{}(stored.data)};
    poll_at_ = timers_.now() + tuning_.poll_after;
    error_.reset();
    missing_since_.reset();
    snapshot_request_at_.reset();
    if (!message) {
      return spdlog::warn("message {} of {} is not Spillway's", stored.sequence, stream_.name());
    }
    if (const auto* header = std::get_if<GenerationHeader>(&message->body)) {
      return sequencer_.accept(message->generation, *header);
    }
    if (sequencer_.generation() == 0 || is_of_other_generation(*message)) {
      saw_other_generation_ = true;
      return;
    }
    const bool is_urgent = message->writer == urgent_sender_.writer();
    const bool is_own = is_urgent || message->writer == writer_;
    const auto apply = [&](std::string_view entry, Position position, ProposalId proposal) {
      changed_ = true;
      machine_.apply(entry, position,
                     is_urgent ? kUrgentProposals + proposal
                     : is_own  ? proposal
                               : 0);
    };
    const auto* batch = std::get_if<Batch>(&message->body);
    if (batch != nullptr && !sequencer_.accept(message->generation, message->writer, *batch, apply))
      return;
    maintenance_.on(*message, stored.data.size(), is_own, stored.sequence > catch_up_target_);
  }

  Bus& bus_;
  Timers& timers_;
  LogStream stream_;
  StateMachine& machine_;
  const LogTuning tuning_;
  const WriterId writer_ = crypto::fingerprint(crypto::random_bytes(8)) | 1U;

  Phase phase_ = Phase::opening;
  LogSequencer sequencer_;
  Sequence catch_up_target_ = 0;  // the stream's end at the last restore
  Position max_position_ = 0;     // in any generation
  bool caught_up_ = false;
  bool ever_caught_up_ = false;
  bool changed_ = false;  // since the last on_progress()
  bool saw_other_generation_ = false;
  std::uint64_t rebuilds_ = 0;
  std::optional<ClusterError> error_;

  std::optional<Mark> last_taken_;
  std::optional<Mark> unverified_;  // the last message read before an interruption
  bool verifying_ = false;
  Instant last_awake_;
  std::uint64_t connection_ = 0;

  bool polling_ = false;
  Instant poll_at_;
  LogStream::Bounds bounds_{};
  std::optional<Instant> missing_since_;  // of the next message, which NATS has lost
  std::optional<Instant> snapshot_request_at_;

  std::unique_ptr<SnapshotReader> snapshot_reader_;
  LogReader reader_{stream_,
                    {.ready = [this] { step_soon(); },
                     .old = [this](std::string_view bytes, bool again) { on_old(bytes, again); },
                     .missing =
                         [this] {
                           if (phase_ == Phase::reading && !snapshot_reader_)
                             read_snapshot(sequencer_.sequence());
                         },
                     .error = [this](const ClusterError& error) { back_off(error); }}};
  BatchSender sender_{stream_,
                      timers_,
                      writer_,
                      Urgency::normal,
                      tuning_.resend_after,
                      std::bind_front(&JetStreamLog::on_stored, this)};
  // To the sequencer it is another writer, so its entries can even overtake a half-sent one.
  BatchSender urgent_sender_{stream_,
                             timers_,
                             writer_ ^ 2U,
                             Urgency::urgent,
                             tuning_.resend_after,
                             std::bind_front(&JetStreamLog::on_stored, this)};
  LogMaintenance maintenance_{stream_, timers_, writer_, tuning_, sequencer_, machine_};
  Timer tick_timer_{timers_, [this] { tick(); }};
  Timer step_{timers_, [this] { step(); }};
};

}  // namespace
}  // namespace spillway::cluster::replicated

namespace spillway::cluster {

std::unique_ptr<Log> open_log(Bus& bus, Timers& timers, const Settings& settings,
                              std::string_view realm, std::string_view name, StateMachine& machine,
                              LogTuning tuning) {
  return std::make_unique<replicated::JetStreamLog>(
      bus, timers, replicated::LogStream(bus, timers, settings, realm, name), machine, tuning);
}

}  // namespace spillway::cluster
