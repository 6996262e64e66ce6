// Sends a resumable session's events to its connection, and keeps them until a checkpoint proves
// that the client has them. A checkpoint travels in order with the events, and its answer confirms
// all before it. Owned by the realm's thread.
#pragma once

#include "resume/context.hpp"
#include "resume/unconfirmed_frames.hpp"

namespace spillway::resume {

// The newest frames that the client is known to have.
struct LastConfirmed {
  void note(const Frame& frame) { (frame.is_event() ? event : notice) = frame.label().publication; }
  bool is(PublicationId id) const { return id == event || id == notice; }

  PublicationId event{};
  PublicationId notice{};
};

class SendWindow {
 public:
  SendWindow(Context& context, realm::Session& session);
  SendWindow(const SendWindow&) = delete;
  SendWindow& operator=(const SendWindow&) = delete;
  ~SendWindow() { memory_.remove_window(); }

  bool has_room() const { return !blocked_ && !is_full(); }

  // While the connection has a backlog, events stay in the session's queue, under its policy.
  bool is_blocked() const { return blocked_; }
  void set_blocked(bool blocked) { blocked_ = blocked; }

  // Where the peer allows it, a turn's frames collect here, and are written from here.
  void send(const FrameRef& frame) {
    unconfirmed_.push_back(frame);
    if (unflushed_++ == 0 || session_.congested) [[unlikely]] {
      request_flush();
    }
  }
  // Passes those frames to the peer. No other frame may be sent to the session before that.
  void flush();

  // A client may answer only the latest checkpoint. A number that is not awaited is ignored.
  void confirm(std::uint64_t number, LastConfirmed& last);

  UnconfirmedFrames& unconfirmed() { return unconfirmed_; }

 private:
  static constexpr std::uint64_t kCheckpointBytes = std::uint64_t{256} << 10;
  static constexpr std::chrono::seconds kCheckpointInterval{1};

  bool is_full() const { return unconfirmed_.bytes() >= memory_.window_bytes(); }
  void send_checkpoint();
  void request_flush();
  void on_timer();

  realm::Session& session_;
  MemoryAccount& memory_;
  std::uint32_t unflushed_ = 0;  // the newest of `unconfirmed_`, which the peer does not have yet
  bool blocked_ = false;
  UnconfirmedFrames unconfirmed_;
  realm::MessageSender& sender_;
  std::uint64_t checked_bytes_ = 0;  // the part of `unconfirmed_` that a checkpoint follows
  bool is_quiet_ = false;            // the last checkpoint was due to time, not to bytes
  // Counts confirmed frames, and a checkpoint's number is the count that it will bring. It starts
  // at random, so that an answer meant for an earlier session of the connection confirms nothing.
  std::uint64_t confirmed_;
  Timers& timers_;
  Instant last_checkpoint_;
  Timer timer_;
};

}  // namespace spillway::resume
