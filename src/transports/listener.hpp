// Accepts connections on one address, and runs each one's handshake up to its first message. Owned
// by its event loop's thread, or by its creator until that loop runs.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "policy/limits.hpp"
#include "transports/http/http.hpp"
#include "transports/transport.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

class TlsContext;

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
};

// The number of open connections over all listeners, which `max_connections` limits.
using ConnectionCount = std::atomic<std::size_t>;

class Listener {
 public:
  using OnConnection = std::function<void(std::unique_ptr<PendingConnection>)>;
  // Handles a plain HTTP request. Returns false, without responding, if it does not serve the path.
  using OnRequest =
      std::function<bool(const HttpRequest&, const EnabledRoutes&, const HttpResponder&)>;

  // Binds at once, and throws std::runtime_error naming the address and the cause if it cannot.
  // `limits` and `connections` must outlive every connection.
  Listener(EventLoop& loop, ListenerSettings settings, const policy::Limits& limits,
           ConnectionCount& connections, OnConnection on_connection, OnRequest on_request = {});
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

  // The number of connections rejected before their first message.
  std::uint64_t refusals() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace spillway::transports
