#include "transports/url.hpp"

#include <arpa/inet.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace spillway::transports {
namespace {

constexpr std::uint16_t kHttpPort = 80;
constexpr std::uint16_t kHttpsPort = 443;
// In the order of Scheme.
constexpr std::array<std::string_view, 5> kSchemeNames{"ws", "wss", "tcp", "tls", "unix"};
constexpr std::size_t kMaxSocketPathLength = sizeof(sockaddr_un::sun_path) - 1;

bool is_host_name(std::string_view host) {
  return std::ranges::all_of(host, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

bool is_ipv6_address(std::string_view host) {
  const std::size_t zone = std::min(host.find('%'), host.size());
  in6_addr address{};
  return ::inet_pton(AF_INET6, std::string(host.substr(0, zone)).c_str(), &address) == 1 &&
         (zone == host.size() || is_host_name(host.substr(zone + 1)));
}

Expected<Url> parse_socket_path(std::string_view path) {
  if (!path.starts_with('/') || path.size() == 1) {
    return Failure{"expected an absolute path, as in unix:///run/spillway.sock"};
  }
  if (path.size() > kMaxSocketPathLength) {
    return Failure{fmt::format("the path has {} bytes, and a Unix socket's may have at most {}",
                               path.size(), kMaxSocketPathLength)};
  }
  return Url{.scheme = Scheme::unix_socket, .path = std::string(path)};
}

Expected<Url> parse_address(Scheme scheme, std::string_view text) {
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  const std::string_view path = text.substr(authority.size());
  if (!is_websocket(scheme) && !path.empty() && path != "/") {
    return Failure{"a raw socket has no path"};
  }
  if (path.find_first_of(" #") != std::string_view::npos) {
    return Failure{"the path may hold no space and no '#'"};
  }

  std::string_view host = authority.substr(0, authority.rfind(':'));
  std::string_view rest = authority.substr(host.size());
  if (authority.starts_with('[')) {
    const std::size_t end = authority.find(']');
    if (end == std::string_view::npos) return Failure{"the IPv6 address has no closing bracket"};
    host = authority.substr(1, end - 1);
    rest = authority.substr(end + 1);
    if (!is_ipv6_address(host)) return Failure{quote(host) + " is not an IPv6 address"};
  } else if (host.empty()) {
    return Failure{"the host is missing; 0.0.0.0 means every interface"};
  } else if (is_ipv6_address(host) || is_ipv6_address(authority)) {
    return Failure{"an IPv6 address goes in brackets, as in ws://[::1]:8080"};
  } else if (!is_host_name(host)) {
    return Failure{quote(host) + " is not a host name or an address"};
  }

  Url url{.scheme = scheme,
          .host = std::string(host),
          .port = is_secure(scheme) ? kHttpsPort : kHttpPort};
  if (is_websocket(scheme)) url.path = (path.starts_with('?') ? "/" : "") + std::string(path);
  if (rest.empty() && is_websocket(scheme)) return url;
  if (!rest.starts_with(':')) return Failure{"expected ':' and a port after the host"};
  const auto port = parse_number<std::uint16_t>(rest.substr(1));
  if (!port) return Failure{"the port must be a number from 0 to 65535"};
  url.port = *port;
  return url;
}

Expected<Url> parse(std::string_view text) {
  constexpr std::string_view kSeparator = "://";
  if (std::ranges::any_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    return Failure{"it holds a control character"};
  }
  if (const std::size_t end = text.find(kSeparator); end != std::string_view::npos) {
    const auto scheme = enum_named<Scheme>(kSchemeNames, lower_case(text.substr(0, end)));
    const std::string_view rest = text.substr(end + kSeparator.size());
    if (scheme == Scheme::unix_socket) return parse_socket_path(rest);
    if (scheme) return parse_address(*scheme, rest);
  }
  return Failure{"expected ws://HOST:PORT, the same with wss, tcp or tls, or unix:///PATH"};
}

// As browsers read a query: '+' is a space, and a '%' that starts no escape stands for itself.
std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? crypto::from_hex(text.substr(at + 1, 2)) : std::nullopt;
    if (byte && byte->size() == 1) {
      plain += *byte;
      at += 2;
    } else {
      plain += text[at] == '+' ? ' ' : text[at];
    }
  }
  return plain;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

Expected<Url> parse_url(std::string_view text) {
  Expected<Url> url = parse(text);
  if (!url) return Failure{fmt::format("bad URL {}: {}", quote(text), url.error().message)};
  return url;
}

std::string to_string(const Url& url) {
  if (url.scheme == Scheme::unix_socket) return "unix://" + url.path;
  return fmt::format("{}://{}{}", kSchemeNames.at(static_cast<std::size_t>(url.scheme)),
                     authority_of(url), url.path);
}

std::optional<std::string> query_parameter(std::string_view target, std::string_view name) {
  for (std::size_t at = target.find('?'); at != std::string_view::npos;) {
    const std::size_t end = target.find('&', ++at);
    const std::string_view pair = target.substr(at, end - at);
    if (pair.substr(0, pair.find('=')) == name) {
      return unescape(pair.substr(std::min(name.size() + 1, pair.size())));
    }
    at = end;
  }
  return std::nullopt;
}

std::string authority_of(const Url& url) {
  const bool is_ipv6 = url.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_ipv6 ? "[" + url.host + "]" : url.host, url.port);
}

bool is_local(const Url& url) {
  if (url.scheme == Scheme::unix_socket || lower_case(url.host) == "localhost") return true;
  if (in_addr v4{}; ::inet_pton(AF_INET, url.host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  in6_addr v6{};
  if (::inet_pton(AF_INET6, url.host.c_str(), &v6) != 1) return false;
  constexpr std::size_t kMappedIpv4At = 12;
  return IN6_IS_ADDR_LOOPBACK(&v6) ||
         (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[kMappedIpv4At] == IN_LOOPBACKNET);
}

}  // namespace spillway::transports
