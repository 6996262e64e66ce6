// Parses and formats the URLs that a router listens on and a client connects to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/expected.hpp"

namespace spillway::transports {

enum class Scheme : std::uint8_t { ws, wss, tcp, tls, unix_socket };

constexpr bool is_websocket(Scheme scheme) { return scheme == Scheme::ws || scheme == Scheme::wss; }
constexpr bool is_secure(Scheme scheme) { return scheme == Scheme::wss || scheme == Scheme::tls; }

struct Url {
  Scheme scheme = Scheme::ws;
  std::string host;  // an IPv6 address has no brackets here
  std::uint16_t port = 0;
  std::string path;  // the request target, or the socket's file
};

Expected<Url> parse_url(std::string_view text);
std::string to_string(const Url& url);
// HOST:PORT, with an IPv6 address in brackets.
std::string authority_of(const Url& url);

// The first value that a request target's query has for the name, with its escapes decoded.
std::optional<std::string> query_parameter(std::string_view target, std::string_view name);

// Schemes and host names are case-insensitive.
std::string lower_case(std::string_view text);

// Whether only this machine can reach it: a loopback address, "localhost" or a Unix socket.
bool is_local(const Url& url);

}  // namespace spillway::transports
