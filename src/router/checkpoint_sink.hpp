// The sink of a resumable session's outbox. It passes messages to the transport, and has it send
// the checkpoints between them. Owned by the connection's thread.
#pragma once

#include <algorithm>

#include "transports/transport.hpp"

namespace spillway::router {

class CheckpointSink final : public policy::FrameSink {
 public:
  explicit CheckpointSink(transports::Transport& transport) : transport_(transport) {}

  // Call it for each checkpoint that enters the outbox, so that other frames need no scan.
  void expect() { ++expected_; }

  std::size_t write(std::span<const FrameRef> frames) override {
    if (expected_ == 0) return transport_.write(frames);
    std::size_t taken = 0;
    while (taken < frames.size()) {
      const auto rest = frames.subspan(taken);
      const std::span messages(rest.begin(),
                               std::ranges::find(rest, FrameKind::checkpoint, kind_of));
      if (messages.empty()) {
        transport_.send_checkpoint(frames[taken++]->bytes());
        --expected_;
        continue;
      }
      const std::size_t written = transport_.write(messages);
      taken += written;
      if (written < messages.size()) break;
    }
    return taken;
  }

 private:
  static FrameKind kind_of(const FrameRef& frame) { return frame->kind(); }

  transports::Transport& transport_;
  std::size_t expected_ = 0;
};

}  // namespace spillway::router
