// Two bounded windows of frames between a client's threads, which wait, and an event loop, which
// never does. Neither side wakes the other more than once for a batch.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "transports/channel.hpp"

namespace spillway::transports {

class Link {
 public:
  // A window is full once it holds this much, so one frame of any size fits.
  static constexpr std::size_t kWindowFrames = 4096;
  static constexpr std::size_t kWindowBytes = std::size_t{1} << 20;

  // The client's side: see Channel.
  bool send(FrameRef frame);
  void send_last(FrameRef frame);
  bool receive(std::vector<FrameRef>& frames, Instant deadline);
  void wake();
  void close();
  std::string close_cause() const;

  // The loop's side. The bell rings, on any thread and under a lock, when there are frames to take,
  // room to offer more, or the client has closed. It then stays silent until answer_bell().
  // An empty bell disconnects it: once that returns, the old one is not running.
  void set_bell(std::function<void()> bell);
  void ring();
  void answer_bell();

  // Replaces `frames` with what the client has sent. False if those are its last.
  bool take(std::vector<FrameRef>& frames);
  bool client_closed() const;
  // Hands over as many leading frames as fit. If it leaves any, the bell rings when there is room.
  std::size_t offer(std::span<const FrameRef> frames);
  bool has_room() const;
  // The client can still receive.
  void refuse_sends();
  // The client receives what it was offered, then `farewell` unless that is null, then the end.
  void end(FrameRef farewell, std::string cause);

 private:
  struct Window {
    std::vector<FrameRef> frames;
    std::size_t bytes = 0;
    bool shut = false;

    bool full() const { return frames.size() >= kWindowFrames || bytes >= kWindowBytes; }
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

  void ring_locked();

  alignas(kCacheLine) mutable std::mutex up_mutex_;
  Window up_;
  bool rung_ = false;
  bool client_closed_ = false;
  std::function<void()> bell_;
  std::condition_variable up_has_room_;

  alignas(kCacheLine) mutable std::mutex down_mutex_;
  Window down_;
  bool woken_ = false;
  bool receiver_asleep_ = false;
  bool loop_wants_room_ = false;
  std::string cause_;
  std::condition_variable down_has_news_;
};

// A Channel that is the client's side of a link.
class LinkedChannel : public Channel {
 public:
  LinkedChannel(std::shared_ptr<Link> link, Serializer serializer, std::size_t max_message)
      : link_(std::move(link)), serializer_(serializer), max_message_(max_message) {}
  LinkedChannel(const LinkedChannel&) = delete;
  LinkedChannel& operator=(const LinkedChannel&) = delete;
  ~LinkedChannel() override { link_->close(); }

  Serializer serializer() const final { return serializer_; }
  std::size_t max_message() const final { return max_message_; }
  bool send(FrameRef frame) final { return link_->send(std::move(frame)); }
  void send_last(FrameRef frame) final { link_->send_last(std::move(frame)); }
  bool receive(std::vector<FrameRef>& frames, Instant deadline) final {
    return link_->receive(frames, deadline);
  }
  void wake() final { link_->wake(); }
  void close() final { link_->close(); }
  std::string close_cause() const final { return link_->close_cause(); }

 private:
  std::shared_ptr<Link> link_;
  Serializer serializer_;
  std::size_t max_message_;
};

}  // namespace spillway::transports
