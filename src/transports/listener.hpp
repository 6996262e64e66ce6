// Accepts connections on one address, and takes each through its handshake and first message.
// It belongs to the thread of its event loop, or to its creator until that loop runs.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "policy/limits.hpp"
#include "transports/http.hpp"
#include "transports/transport.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

class TlsContext;

// Which of the router's HTTP routes a WebSocket listener serves.
struct Routes {
  bool healthz = true;
  bool readyz = true;
  bool metrics = true;
  bool console = true;
};

struct ListenerSettings {
  Url url;
  bool ping_raw_sockets = false;          // off, because Autobahn for Python fails on such a PING
  std::shared_ptr<const TlsContext> tls;  // set if, and only if, the URL is secure
  // The sites whose pages may connect, each from parse_origin_pattern(). Nothing for the default.
  std::optional<std::vector<std::string>> origins;
  Routes routes;
};

// The open connections of all listeners together, against `max_connections`.
using ConnectionCount = std::atomic<std::size_t>;

class Listener {
 public:
  using OnArrival = std::function<void(std::unique_ptr<Arrival>)>;
  // For a request that asks for no upgrade. False, without responding, if the path is not its own.
  using OnRequest = std::function<bool(const HttpRequest&, const Routes&, const HttpResponder&)>;

  // Binds at once, and throws std::runtime_error naming the address and the cause if it cannot.
  // `limits` and `connections` must outlive every connection.
  Listener(EventLoop& loop, ListenerSettings settings, const policy::Limits& limits,
           ConnectionCount& connections, OnArrival on_arrival, OnRequest on_request = {});
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  // Closes the connections that have not arrived yet, and removes a Unix socket's file.
  ~Listener();

  // With the port that was really bound.
  const Url& url() const;

  // Takes all but the URL, for the handshakes to come. Open connections stay as they are.
  void reconfigure(const ListenerSettings& settings);

  // Admits no more sessions. False if it has no route to go on serving, and so may be destroyed.
  bool drain();

  // The connections that it has turned away before their first message.
  std::uint64_t refusals() const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace spillway::transports
