// The server's handshake state machine for one accepted socket. It reads the handshake and the
// first message, or answers a plain HTTP request, or rejects the client. Owned by its event loop's
// thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "transports/connection_slot.hpp"
#include "transports/framed_connection.hpp"
#include "transports/listener.hpp"

namespace spillway::transports {

class ServerHandshake final : private SocketWatch::Observer {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual bool is_draining() const = 0;
    // Returns false, without responding, if it does not serve the path.
    virtual bool on_request(const HttpRequest& request, const HttpResponder& respond) = 0;
    virtual void on_refused(std::string_view address, std::string_view cause) = 0;
    // The last call, made from the event loop. It must destroy the handshake. `pending` is null if
    // the connection was closed.
    virtual void on_finished(ServerHandshake& handshake,
                             std::unique_ptr<PendingConnection> pending) = 0;
  };

  // State shared by all the handshakes of one listener.
  struct Context {
    EventLoop& loop;
    const ListenerSettings& settings;
    const policy::Limits& limits;
    Owner& owner;
  };

  // With an empty slot, the client is rejected for too many connections. With `reads_request`, its
  // request is read first and HTTP routes are still served, so that a full router can be monitored.
  ServerHandshake(const Context& context, ByteStream stream, std::string address,
                  ConnectionSlot slot, bool reads_request);

  bool has_slot() const { return static_cast<bool>(slot_); }

  // Call it before destroying an unfinished handshake. An open WebSocket is told to come back.
  void announce_restart();

 private:
  void on_ready(Readiness readiness) override;
  void on_watch_error(std::string_view cause) override;
  void on_timeout();

  bool is_websocket() const { return transports::is_websocket(context_.settings.url.scheme); }
  bool is_secure() const { return context_.settings.tls != nullptr; }
  // Returns false if the client was rejected instead.
  bool start_tls();
  OriginRule origin_rule() const;
  void handle_handshake(std::span<char> input);
  bool handle_http_request(const HttpRequest& request);
  void respond(std::string_view reply);
  void send_response();
  void refuse_as_full();
  void handle_frames(std::span<char> input);
  void flush();
  void hand_over(std::string_view first_message, std::span<char> unparsed);
  void refuse_in_clients_protocol(HandshakeResult refusal);
  void refuse_handshake(const HandshakeResult& refusal);
  void refuse_connection(CloseCode code, const std::string& cause);
  void linger(Linger::Until until);
  void finish();

  const Context& context_;
  ConnectionSlot slot_;
  policy::PeerInfo info_;
  ByteStream stream_;                           // until the handshake is answered
  std::string request_;                         // until the handshake is answered
  std::optional<FramedConnection> connection_;  // after the handshake has succeeded
  std::optional<SocketWatch> watch_;
  std::unique_ptr<Linger> linger_;
  Timer deadline_;
  std::shared_ptr<ServerHandshake*> awaiting_response_;  // the HttpResponder holds this weakly
  bool responding_ = false;
};

}  // namespace spillway::transports
