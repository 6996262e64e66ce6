// A lingering close of a socket, which takes at most two seconds. Owned by its event loop's thread.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "transports/io/frame_writer.hpp"
#include "transports/io/socket_watch.hpp"

namespace spillway::transports {

// Sends the writer's pending output, shuts down the sending side, and discards input until the
// peer closes too. Closing a socket with unread input would reset it, and lose what the kernel
// has not sent.
class Linger final : private SocketWatch::Observer {
 public:
  static constexpr std::chrono::seconds kMaxDuration{2};

  enum class Until : std::uint8_t {
    peer_closes,
    sent,  // for a peer that has already ended its output
  };

  // Starts sending at once. `on_closed` is called from the event loop, and may destroy this.
  Linger(EventLoop& loop, ByteStream stream, FrameWriter writer, Until until,
         std::function<void()> on_closed);

 private:
  void on_ready(Readiness readiness) override;
  void on_watch_error(std::string_view cause) override;
  void send();
  void discard_input();
  void close();

  EventLoop& loop_;
  ByteStream stream_;
  FrameWriter writer_;
  std::optional<SocketWatch> watch_;
  Timer deadline_;
  std::function<void()> on_closed_;
  Until until_;
  bool output_ended_ = false;
  bool input_ended_ = false;
};

}  // namespace spillway::transports
