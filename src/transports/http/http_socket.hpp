// A socket on its way between a listener and the HTTP bridge, at the start of a request. One thread
// at a time may use it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "transports/connection_slot.hpp"
#include "transports/io/byte_stream.hpp"

namespace spillway::transports {

struct ListenerSettings;

inline constexpr std::string_view kPublishPath = "/publish";
inline constexpr std::string_view kCallPath = "/call";

// Without a slash at its end, which Crossbar's routes accept too.
inline std::string_view path_of(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  return path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
}

// A GET is not the bridge's, because a WebSocket may be opened on any path.
inline bool is_for_bridge(std::string_view method, std::string_view target) {
  return method != "GET" && (path_of(target) == kPublishPath || path_of(target) == kCallPath);
}

struct HttpSocket {
  ConnectionSlot slot;
  ByteStream stream;
  std::string socket_address;
  std::string address;    // the same, or what a PROXY header has named
  bool is_proxy = false;  // the client of each request is in its X-Forwarded-For
  std::string input;      // read, and not yet handled

  // The listener sets these anew each time.
  std::string realm;  // as the first request names it, or empty
  std::shared_ptr<const ListenerSettings> settings;
  bool trusts_own_host = false;  // see OriginRule
  // Gives the socket back to its listener, for another route or login. Any thread may call it.
  std::function<void(HttpSocket)> hand_back;
};

}  // namespace spillway::transports
