// The server's handshake state machine for one accepted socket. It reads any PROXY header, the
// handshake and the first message, or answers a plain HTTP request, or rejects the client. Owned by
// its event loop's thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "transports/framed_connection.hpp"
#include "transports/listener.hpp"
#include "transports/listener_group.hpp"

namespace spillway::transports {

class ServerHandshake final : private SocketWatch::Observer {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual bool is_draining() const = 0;
    virtual bool serves_routes() const = 0;
    // Whether a connection that has no slot may stay for a moment. Only a few may.
    virtual bool keep_without_slot(ServerHandshake& handshake) = 0;
    // Returns false, without responding, if it does not serve the path.
    virtual bool on_request(const HttpRequest& request, const HttpResponder& respond) = 0;
    // The last call for a request to the HTTP bridge. It must destroy the handshake.
    virtual void on_bridge_request(ServerHandshake& handshake, HttpSocket socket) = 0;
    virtual void on_refused(std::string_view address, std::string_view cause) = 0;
    // The last call. It must destroy the handshake. `pending` is null if the connection was closed,
    // and otherwise holds about `bytes` of input.
    virtual void on_finished(ServerHandshake& handshake, std::unique_ptr<PendingConnection> pending,
                             std::size_t bytes) = 0;
  };

  // State shared by all the handshakes of one listener.
  struct Context {
    ListenerGroup& group;
    const ListenerSettings& settings;
    Owner& owner;
  };

  ServerHandshake(const Context& context, ByteStream stream, std::string address);
  // For a socket that the bridge has handed back. It takes all but the input, which resume() needs.
  ServerHandshake(const Context& context, HttpSocket& socket);
  void resume(std::span<char> input);

  // Rejects the client if there are too many connections, and may then finish at once. The request
  // is read first where there are HTTP routes, so that a full router can be monitored.
  void start();

  // Call it before destroying an unfinished handshake. An open WebSocket is told to come back.
  void announce_restart();

 private:
  ServerHandshake(const Context& context, ConnectionSlot slot, ByteStream stream,
                  std::string address);

  void on_ready(Readiness readiness) override;
  void on_watch_error(std::string_view cause) override;
  void on_timeout();

  bool is_websocket() const { return transports::is_websocket(context_.settings.url.scheme); }
  bool is_secure() const { return context_.settings.tls != nullptr; }
  const policy::Limits& limits() const { return context_.group.limits; }
  ByteStream& stream() { return connection_ ? connection_->stream() : stream_; }

  std::size_t resume_id_size() const { return info_.resume_id ? info_.resume_id->size() : 0; }

  void read_proxy_header();
  // Both return false if the client was rejected instead, which may have destroyed the handshake.
  bool set_client(const std::optional<Endpoint>& client);
  bool count_for_address();
  void queue_for_tls();
  void start_tls();
  void read();
  void on_left(const IoResult& io);
  OriginRule origin_rule() const;
  void handle_handshake(std::span<char> input);
  void await_request();
  void handle_bridge_request(std::string_view target, std::string_view rest);
  bool handle_http_request(const HttpRequest& request);
  void respond(std::string_view reply);
  void send_response();
  void refuse_as_full();
  void refuse_without_slot(HttpError status, const std::string& cause);
  void evict(const std::string& cause);
  void handle_frames(std::span<char> input);
  void flush();
  void hand_over(std::string_view first_message, std::span<char> unparsed);
  void refuse_with_status(HttpError status, const std::string& cause);
  void refuse_in_clients_protocol(HandshakeResult refusal);
  void refuse_handshake(const HandshakeResult& refusal);
  void refuse_connection(CloseCode code, const std::string& cause);
  void linger(Linger::Until until);
  void finish();

  const Context& context_;
  ConnectionSlot slot_;
  policy::PeerInfo info_;
  const std::string socket_address_;  // which is not the client's behind a proxy
  bool is_proxy_ = false;             // `info_.address` is that of a proxy whose headers count
  bool awaits_proxy_header_ = false;
  bool is_kept_alive_ = false;   // an earlier request has been answered
  std::size_t max_message_ = 0;  // of the messages after the first
  std::size_t frame_bytes_ = 0;  // read since the handshake
  policy::LoginBudget::Claim memory_;
  std::optional<TlsHandshakeQueue::Ticket> tls_ticket_;  // until TLS is established
  ByteStream stream_;                                    // until the handshake is answered
  std::string request_;                                  // until the handshake is answered
  std::optional<FramedConnection> connection_;           // after the handshake has succeeded
  std::optional<SocketWatch> watch_;
  std::unique_ptr<Linger> linger_;
  Timer deadline_;
  std::shared_ptr<ServerHandshake*> awaiting_response_;  // the HttpResponder holds this weakly
  bool responding_ = false;
};

}  // namespace spillway::transports
