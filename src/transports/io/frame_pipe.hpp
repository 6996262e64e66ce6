// A pair of bounded, thread-safe frame queues between a client's threads, which block, and an event
// loop, which never does. Each side wakes the other at most once per batch.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/timers.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::transports {

class FramePipe {
 public:
  // A queue is full once it has reached either limit, so a single frame of any size fits.
  static constexpr std::size_t kMaxQueuedFrames = 4096;
  static constexpr std::size_t kMaxQueuedBytes = std::size_t{1} << 20;

  // The client's side: see ClientChannel.
  bool send(FrameRef frame);
  void send_last(FrameRef frame);
  bool receive(std::vector<FrameRef>& frames, Instant deadline);
  void wake();
  void close();
  std::string close_cause() const;

  // The event loop's side. The notifier is called, on any thread and under a lock, when there are
  // frames to take, when there is room to offer more, or when the client has closed. It is not
  // called again until rearm_notifier(). Setting an empty notifier disconnects it, and once that
  // returns the old one is not running.
  void set_notifier(std::function<void()> notifier);
  void notify();
  void rearm_notifier();

  // Replaces `frames` with what the client has sent. Returns false if these are its last.
  bool take(std::vector<FrameRef>& frames);
  bool client_closed() const;
  // Queues as many leading frames as fit. If any are left, the notifier is called when there is
  // room.
  std::size_t offer(std::span<const FrameRef> frames);
  bool has_room() const;
  // Makes the client's sends fail. It can still receive.
  void fail_sends();
  // Ends the connection. The client receives the queued frames, then `last_message` unless it is
  // null.
  void end(FrameRef last_message, std::string cause);

 private:
  struct FrameQueue {
    std::vector<FrameRef> frames;
    std::size_t bytes = 0;
    bool closed = false;
    bool has_bases = false;

    bool full() const { return frames.size() >= kMaxQueuedFrames || bytes >= kMaxQueuedBytes; }
    void push(FrameRef frame) {
      bytes += frame->size();
      frames.push_back(std::move(frame));
    }
    void move_to(std::vector<FrameRef>& empty) {
      frames.swap(empty);
      bytes = 0;
    }
  };
  static constexpr std::size_t kCacheLine = 64;

  void notify_locked();

  alignas(kCacheLine) mutable std::mutex from_client_mutex_;
  FrameQueue from_client_;
  bool notified_ = false;
  bool client_closed_ = false;
  std::function<void()> notifier_;
  std::condition_variable can_send_;

  alignas(kCacheLine) mutable std::mutex to_client_mutex_;
  FrameQueue to_client_;
  bool woken_ = false;
  bool receiver_asleep_ = false;
  bool loop_wants_room_ = false;
  std::string cause_;
  std::condition_variable can_receive_;
};

}  // namespace spillway::transports
