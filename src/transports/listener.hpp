// Accepts connections on one address, and runs each one's handshake up to its first message. Owned
// by its event loop's thread, or by its creator until that loop runs.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "transports/http/http.hpp"
#include "transports/http/http_socket.hpp"
#include "transports/proxy/ip_address.hpp"
#include "transports/transport.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

class TlsContext;
struct ListenerGroup;

// Which of the router's HTTP routes a WebSocket listener serves.
struct EnabledRoutes {
  bool healthz = true;
  bool readyz = true;
  bool metrics = true;
  bool console = true;
};

struct ListenerSettings {
  Url url;
  bool ping_raw_sockets = false;          // off, because Autobahn for Python fails on such a PING
  std::shared_ptr<const TlsContext> tls;  // set if, and only if, the URL is secure
  // The allowed origins, each from parse_origin_pattern(). If unset, the default rule applies.
  std::optional<std::vector<std::string>> origins;
  EnabledRoutes routes;
  IpNetworks trusted_proxies;   // only these may name another address as the client's
  bool proxy_protocol = false;  // whether they must begin with a PROXY header
  bool bridge = false;          // POST /publish and /call
  bool compression = false;     // permessage-deflate
};

class Listener {
 public:
  // `bytes` is roughly the input that the connection holds.
  using OnConnection = std::function<void(std::unique_ptr<PendingConnection>, std::size_t bytes)>;
  // Handles a plain HTTP request. Returns false, without responding, if it does not serve the path.
  using OnRequest =
      std::function<bool(const HttpRequest&, const EnabledRoutes&, const HttpResponder&)>;
  // Takes a socket whose next request is for the HTTP bridge.
  using OnBridge = std::function<void(HttpSocket)>;

  // Binds at once, and throws std::runtime_error naming the address and the cause if it cannot.
  Listener(ListenerGroup& group, ListenerSettings settings, OnConnection on_connection,
           OnRequest on_request = {}, OnBridge on_bridge = {});
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Closes the connections that are still in their handshake, and removes a Unix socket's file.
  ~Listener();

  // The URL with the port that was actually bound.
  const Url& url() const;

  // Applies all settings but the URL to future handshakes. Open connections are unaffected.
  void reconfigure(const ListenerSettings& settings);

  // Stops accepting sessions. Returns false if it serves no HTTP route, and so may be destroyed.
  bool drain();

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace spillway::transports
