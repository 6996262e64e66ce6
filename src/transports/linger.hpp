// The last two seconds of a connection. It belongs to the thread of its event loop.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "transports/frame_writer.hpp"
#include "transports/socket_watch.hpp"

namespace spillway::transports {

// Sends what the writer owes, ends the output, and discards input until the client has closed too.
// Closing a socket with unread input would reset it, and destroy what the kernel has yet to send.
class Linger final : private SocketWatch::Observer {
 public:
  static constexpr std::chrono::seconds kLongest{2};

  enum class Until : std::uint8_t {
    client_closes,
    sent,  // for a client that has said that nothing more will come
  };

  // Starts sending at once. `on_closed` is called from the event loop, and may destroy this.
  Linger(EventLoop& loop, ByteStream stream, FrameWriter writer, Until until,
         std::function<void()> on_closed);

 private:
  void on_ready(Readiness readiness) override;
  void on_unwatchable(std::string_view cause) override;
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
