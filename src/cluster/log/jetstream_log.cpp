#include "cluster/log/jetstream_log.hpp"

#include <cstring>
#include <utility>

#include "cluster/log/feed.hpp"
#include "cluster/log/sender.hpp"
#include "cluster/log/steward.hpp"
#include "policy/auth/crypto.hpp"
#include "policy/log.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr std::chrono::milliseconds kBeat{50};
constexpr std::chrono::seconds kLongPause{1};

WriterId new_writer_id() {
  WriterId id = 0;
  std::memcpy(&id, policy::auth::random_bytes(sizeof id).data(), sizeof id);
  return id | 1U;
}

// It learns the stream's extent, restores the newest snapshot, and then applies what the feed
// yields. When the stream was wiped, or the state was outvoted, it begins again with the first
// step.
class JetStreamLog final : public Log {
 public:
  JetStreamLog(Bus& bus, Timers& timers, const Stream& stream, Machine& machine, LogTuning tuning)
      : bus_(bus), timers_(timers), stream_(stream), machine_(machine), tuning_(tuning) {
    beat_.start({});
  }

  Ticket propose(std::string entry) override {
    step_soon();
    return sender_.proposals().add(std::move(entry));
  }
  void abandon() override { sender_.proposals().abandon(); }

  Ticket proposed() const override { return sender_.proposals().proposed(); }
  Ticket settled() const override { return sender_.proposals().settled(); }
  std::size_t unsettled_bytes() const override { return sender_.proposals().bytes(); }

  bool caught_up() const override { return caught_up_; }
  Position applied() const override { return ledger_.position(); }
  std::uint64_t lag() const override {
    return feed_.known() - std::min(feed_.known(), ledger_.sequence());
  }
  std::uint64_t rebuilds() const override { return rebuilds_; }
  std::optional<Trouble> trouble() const override {
    if (phase_ == Phase::halted) return newer_format_in(stream_.name());
    if (auto trouble = bus_.trouble()) return trouble;
    return trouble_ ? trouble_ : sender_.trouble();
  }

 private:
  enum class Phase : std::uint8_t {
    opening,    // it waits to hear the stream's extent
    restoring,  // it reads the snapshot
    reading,    // it follows the stream
    halted,     // for good, at a newer format
  };

  // Whatever failed is tried again from here.
  void beat() {
    if (phase_ == Phase::halted) return;
    beat_.start(kBeat);
    if (bus_.trouble()) {
      look_at_ = {};
      return;
    }
    if (!looking_ && phase_ != Phase::restoring && timers_.now() >= look_at_) look();
    if (phase_ != Phase::reading) return;
    if (!reader_) feed_.retry();
    step();
    if (phase_ == Phase::reading && steward_.judge()) {
      ++rebuilds_;
      reopen();
    }
  }

  // Asks how far the stream reaches, which reveals live messages that never came.
  void look() {
    looking_ = true;
    stream_.look([this, known = feed_.known()](Expected<Stream::Extent, Trouble> extent) {
      looking_ = false;
      if (!extent) return back_off(extent.error());
      if (!missing_since_) trouble_.reset();
      extent_ = *extent;
      if (extent->last < known) return probe_for_wipe(known);
      look_at_ = timers_.now() + tuning_.look_after;
      feed_.learn_of(extent->last);
      if (phase_ == Phase::opening) {
        phase_ = Phase::restoring;
        read_snapshot(0);
      }
      step_soon();
    });
  }

  void back_off(const Trouble& trouble) {
    trouble_ = trouble;
    look_at_ = timers_.now() + (trouble.kind == Trouble::Kind::refused ? kLongPause : kBeat);
  }

  // The stream seems to end before `known`. A new leader may answer before it has applied all that
  // is committed, so only the place of a new message proves a loss.
  void probe_for_wipe(Sequence known) {
    looking_ = true;
    stream_.append({ledger_.era(), writer_, Call{}}, [this, known](auto stored) {
      looking_ = false;
      if (!stored) return back_off(stored.error());
      if (*stored <= known) on_wiped();
    });
  }

  void reopen() {
    phase_ = Phase::opening;
    caught_up_ = looking_ = false;
    look_at_ = {};
    stream_.forget_calls();
    reader_.reset();
    feed_.seek(0);
    steward_.stop();
    sender_.start_over();
  }

  void read_snapshot(Sequence beyond) {
    reader_ = std::make_unique<SnapshotReader>(stream_, beyond, [this](auto snapshot) {
      reader_.reset();
      if (!snapshot) {
        if (phase_ == Phase::restoring) phase_ = Phase::opening;
        back_off(snapshot.error());
        if (phase_ == Phase::opening) plead();
      } else if (phase_ == Phase::restoring || *snapshot) {
        restore(snapshot->value_or(""));
      } else {
        on_lost_message();
      }
    });
  }

  void restore(std::string_view snapshot) {
    auto parts =
        snapshot.empty() ? std::pair<Ledger, std::string_view>() : Ledger::restore(snapshot);
    if (!parts) return halt();
    // The feed has meanwhile got past it by itself.
    if (phase_ == Phase::reading && parts->first.sequence() <= ledger_.sequence()) return;
    ledger_ = std::move(parts->first);
    feed_.learn_of(ledger_.sequence());
    feed_.seek(ledger_.sequence() + 1);
    goal_ = feed_.known();
    phase_ = Phase::reading;
    caught_up_ = false;
    changed_ = true;
    missing_since_.reset();
    plea_at_.reset();
    steward_.on_restored(snapshot.size());
    machine_.restore(parts->second);
    step();
  }

  // Asks the other nodes for a new snapshot, once the lack has lasted.
  void plead() {
    const Instant now = timers_.now();
    if (plea_at_ && now < *plea_at_) return;
    if (plea_at_) stream_.append({0, writer_, Plea{}}, {});
    plea_at_ = now + (plea_at_ ? 3 * kLongPause : kLongPause);
  }

  // The stream lacks the next message, and no snapshot covers it.
  void on_lost_message() {
    const Sequence next = ledger_.sequence() + 1;
    if (next > extent_.last) return;
    if (!missing_since_) missing_since_ = timers_.now();
    trouble_ = {Trouble::Kind::nobody,
                fmt::format("NATS has lost message {} of {}", next, stream_.name())};
    plead();
    if (timers_.now() - *missing_since_ < tuning_.skip_after) return;
    spdlog::error("{}, and no node has a snapshot to make up for it: going on without",
                  trouble_->message);
    ledger_.reach(std::max(next + 1, extent_.first) - 1);
    feed_.seek(ledger_.sequence() + 1);
    step_soon();
  }

  void halt() {
    phase_ = Phase::halted;
    stream_.forget_calls();
    reader_.reset();
    steward_.stop();
    sender_.start_over();
    spdlog::error("{}", newer_format_in(stream_.name()).message);
  }

  void step_soon() {
    if (!step_.running()) step_.start({});
  }

  void step() {
    while (phase_ == Phase::reading) {
      const auto stored = feed_.take();
      if (!stored) break;
      take(*stored);
    }
    if (phase_ != Phase::reading) return;
    feed_.fetch();
    if (!caught_up_ && ledger_.sequence() >= goal_) {
      caught_up_ = ever_caught_up_ = changed_ = true;
    }
    furthest_ = std::max(furthest_, ledger_.position());
    sender_.proposals().settle(ledger_.next_of(writer_));
    if (caught_up_ && !bus_.trouble()) sender_.send(ledger_, furthest_);
    if (caught_up_ && ledger_.era() != 0 && std::exchange(met_other_era_, false)) {
      // Any message of this era shows the nodes that are still in another that it is over.
      stream_.append({ledger_.era(), writer_, Call{}}, {});
    }
    if (ever_caught_up_ && std::exchange(changed_, false)) machine_.on_progress();
  }

  // Either its writer or this node is in a past era, and only reading afresh tells which.
  bool is_of_other_era(const Message& message) const {
    return ledger_.era() != 0 && message.era != ledger_.era() &&
           !std::holds_alternative<Origin>(message.body) &&
           !std::holds_alternative<Plea>(message.body);
  }

  void on_wiped() {
    spdlog::error("the stream {} was wiped or has lost its end: starting again from what it holds",
                  stream_.name());
    feed_.reset();
    reopen();
  }

  void on_old(std::string_view bytes, bool again) {
    const auto message = decode(bytes);
    if (phase_ != Phase::reading || !message) return;
    const bool begins_anew =
        again && message->era != ledger_.era() && std::holds_alternative<Origin>(message->body);
    if (begins_anew || is_of_other_era(*message)) on_wiped();
  }

  void on_stored(Sequence stored, Sequence seen) {
    if (stored <= seen) return on_wiped();
    feed_.learn_of(stored);
    step_soon();
  }

  void take(const Stream::Stored& stored) {
    const auto message = decode(stored.bytes);
    if (!message && message.error() == Illegible::newer_format) return halt();
    if (message && is_of_other_era(*message) && stored.sequence > goal_) return on_wiped();
    ledger_.reach(stored.sequence);
    look_at_ = timers_.now() + tuning_.look_after;
    trouble_.reset();
    missing_since_.reset();
    plea_at_.reset();
    if (!message) {
      return spdlog::warn("message {} of {} is not Spillway's", stored.sequence, stream_.name());
    }
    if (const auto* origin = std::get_if<Origin>(&message->body)) {
      return ledger_.offer(message->era, *origin);
    }
    if (ledger_.era() == 0 || is_of_other_era(*message)) {
      met_other_era_ = true;
      return;
    }
    const auto apply = [&](std::string_view entry, Position position, Ticket ticket) {
      changed_ = true;
      machine_.apply(entry, position, message->writer == writer_ ? ticket : 0);
    };
    const auto* batch = std::get_if<Batch>(&message->body);
    if (batch != nullptr && !ledger_.offer(message->era, message->writer, *batch, apply)) return;
    steward_.on(*message, stored.bytes.size(), stored.sequence > goal_);
  }

  Bus& bus_;
  Timers& timers_;
  Stream stream_;
  Machine& machine_;
  const LogTuning tuning_;
  const WriterId writer_ = new_writer_id();

  Phase phase_ = Phase::opening;
  Ledger ledger_;
  Sequence goal_ = 0;      // the stream's end at the last restore
  Position furthest_ = 0;  // in any era
  bool caught_up_ = false;
  bool ever_caught_up_ = false;
  bool changed_ = false;  // since the machine last heard of progress
  bool met_other_era_ = false;
  std::uint64_t rebuilds_ = 0;
  std::optional<Trouble> trouble_;

  bool looking_ = false;
  Instant look_at_;
  Stream::Extent extent_{};
  std::optional<Instant> missing_since_;  // of the next message, which NATS has lost
  std::optional<Instant> plea_at_;

  std::unique_ptr<SnapshotReader> reader_;
  Feed feed_{stream_,
             {.ready = [this] { step_soon(); },
              .old = [this](std::string_view bytes, bool again) { on_old(bytes, again); },
              .missing =
                  [this] {
                    if (phase_ == Phase::reading && !reader_) read_snapshot(ledger_.sequence());
                  },
              .trouble = [this](const Trouble& trouble) { back_off(trouble); }}};
  Sender sender_{stream_, timers_, writer_, tuning_.resend_after,
                 [this](Sequence stored, Sequence seen) { on_stored(stored, seen); }};
  Steward steward_{stream_, timers_, writer_, tuning_, ledger_, machine_};
  Timer beat_{timers_, [this] { beat(); }};
  Timer step_{timers_, [this] { step(); }};
};

}  // namespace
}  // namespace spillway::cluster::replicated

namespace spillway::cluster {

std::unique_ptr<Log> open_log(Bus& bus, Timers& timers, const Settings& settings,
                              std::string_view realm, std::string_view name, Machine& machine,
                              LogTuning tuning) {
  return std::make_unique<replicated::JetStreamLog>(
      bus, timers, replicated::Stream(bus, timers, settings, realm, name), machine, tuning);
}

}  // namespace spillway::cluster
