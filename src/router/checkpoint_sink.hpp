// The sink of a resumable session's outbox. It passes messages to the transport, and has it send
// the checkpoints between them. Owned by the connection's thread.
#pragma once

#include <algorithm>

#include "transports/transport.hpp"

namespace spillway::router {

class CheckpointSink final : public policy::FrameSink {
 public:
  explicit CheckpointSink(transports::Transport& transport) : transport_(transport) {}

  std::size_t write(std::span<const FrameRef> frames) override {
    std::size_t taken = 0;
    while (taken < frames.size()) {
      const auto rest = frames.subspan(taken);
      const std::span messages(rest.begin(),
                               std::ranges::find(rest, FrameKind::checkpoint, kind_of));
      if (messages.empty()) {
        transport_.send_checkpoint(frames[taken++]->bytes());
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
};

}  // namespace spillway::router
