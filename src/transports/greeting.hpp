// Takes one accepted socket through its handshake and its first message, or answers its plain
// HTTP request, or turns it away. It belongs to the thread of its event loop.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "transports/connection.hpp"
#include "transports/connection_slot.hpp"
#include "transports/listener.hpp"

namespace spillway::transports {

class Greeting final : private SocketWatch::Observer {
 public:
  class Host {
   public:
    virtual ~Host() = default;
    virtual bool is_draining() const = 0;
    // False, without responding, if it does not serve the path.
    virtual bool on_request(const HttpRequest& request, const HttpResponder& respond) = 0;
    virtual void on_refused(std::string_view address, std::string_view cause) = 0;
    // The last call, from the event loop, which is to destroy the greeting. The arrival is null if
    // the connection has been closed instead.
    virtual void on_finished(Greeting& greeting, std::unique_ptr<Arrival> arrival) = 0;
  };

  // What all the greetings of one listener share.
  struct Context {
    EventLoop& loop;
    const ListenerSettings& settings;
    const policy::Limits& limits;
    Host& host;
  };

  // With an empty slot the client is told that there are too many connections: at once, or with
  // `hears_request` unless it asks for an HTTP route, since a full router must still be watched.
  Greeting(const Context& context, ByteStream stream, std::string address, ConnectionSlot slot,
           bool hears_request);

  bool has_slot() const { return static_cast<bool>(slot_); }

 private:
  void on_ready(Readiness readiness) override;
  void on_unwatchable(std::string_view cause) override;
  void on_timeout();

  bool is_websocket() const { return transports::is_websocket(context_.settings.url.scheme); }
  bool is_secure() const { return context_.settings.tls != nullptr; }
  // False if the client was turned away instead.
  bool start_tls();
  OriginRule origin_rule() const;
  void take_handshake(std::span<char> input);
  bool take_request(const HttpRequest& request);
  void respond(std::string_view reply);
  void send_response();
  void refuse_as_full();
  void take_frames(std::span<char> input);
  void flush();
  void arrive(std::string_view first_message, std::span<char> unparsed);
  void refuse_in_clients_protocol(HandshakeAnswer refusal);
  void refuse_handshake(const HandshakeAnswer& refusal);
  void refuse_connection(CloseCode code, const std::string& cause);
  void linger(Linger::Until until);
  void finish();

  const Context& context_;
  ConnectionSlot slot_;
  policy::PeerInfo info_;
  ByteStream stream_;                     // until the handshake is answered
  std::string request_;                   // the same
  std::optional<Connection> connection_;  // once it has succeeded
  std::optional<SocketWatch> watch_;
  std::unique_ptr<Linger> linger_;
  Timer deadline_;
  std::shared_ptr<Greeting*> awaiting_response_;  // its responder holds this weakly
  bool responding_ = false;
};

}  // namespace spillway::transports
