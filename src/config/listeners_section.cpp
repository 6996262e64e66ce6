// The [[listener]] tables, and --listen.
#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "config/sections.hpp"
#include "transports/http/origin.hpp"
#include "transports/tls/tls_context.hpp"

namespace spillway::config {
namespace {

using transports::ListenerSettings;
using transports::Scheme;
using transports::Url;

// Port 0 picks a new port each time.
bool collide(const Url& a, const Url& b) {
  if (a.scheme == Scheme::unix_socket) return b.scheme == a.scheme && a.path == b.path;
  return a.port != 0 && a.port == b.port && a.host == b.host;
}

void add(std::vector<ListenerSettings>& listeners, ListenerSettings listener,
         const std::string& location) {
  for (const ListenerSettings& earlier : listeners) {
    if (!collide(earlier.url, listener.url)) continue;
    throw ConfigError(location, fmt::format("duplicate listener: {} has the address of {}",
                                            to_string(listener.url), to_string(earlier.url)));
  }
  listeners.push_back(std::move(listener));
}

struct TlsKeys {
  explicit TlsKeys(ConfigTable& table)
      : certificate(table.text("certificate")),
        key(table.text("key")),
        client_ca(table.text("client_ca")),
        require_client_certificate(table.boolean("require_client_certificate")) {}

  std::optional<std::string> certificate, key, client_ca;
  std::optional<bool> require_client_certificate;
};

std::shared_ptr<const transports::TlsContext> load_tls(const ConfigTable& table, const Url& url,
                                                       const TlsKeys& keys) {
  const auto refuse_if = [&](bool is_wrong, std::string_view key, std::string_view cause) {
    if (is_wrong) table.refuse(key, fmt::format("listener.{}: {}", key, cause));
  };
  if (!is_secure(url.scheme)) {
    constexpr std::string_view kCause = "only a wss:// or tls:// listener uses TLS";
    refuse_if(keys.certificate.has_value(), "certificate", kCause);
    refuse_if(keys.key.has_value(), "key", kCause);
    refuse_if(keys.client_ca.has_value(), "client_ca", kCause);
    refuse_if(keys.require_client_certificate.has_value(), "require_client_certificate", kCause);
    return nullptr;
  }
  const bool require = keys.require_client_certificate.value_or(false);
  refuse_if(!keys.certificate, "url", to_string(url) + " needs a `certificate` and its `key`");
  refuse_if(require && !keys.client_ca, "require_client_certificate",
            "it needs `client_ca`, the authorities to trust");
  const auto context = transports::TlsContext::for_router(
      {keys.certificate.value_or(""), keys.key.value_or(""), keys.client_ca.value_or("")}, require);
  if (!context) {
    constexpr std::array kKeys{"certificate", "key", "client_ca"};  // in the order of File
    refuse_if(true, kKeys.at(static_cast<std::size_t>(context.error().file)),
              context.error().message);
  }
  return *context;
}

std::vector<std::string> parse_origins(const ConfigTable& table, const Url& url,
                                       const std::vector<std::string>& texts) {
  if (!is_websocket(url.scheme)) {
    table.refuse("origins", "listener.origins: only a ws:// or wss:// listener serves browsers");
  }
  std::vector<std::string> patterns;
  for (const std::string& text : texts) {
    auto pattern = transports::parse_origin_pattern(text);
    if (!pattern) table.refuse("origins", "listener.origins: " + pattern.error().message);
    patterns.push_back(std::move(*pattern));
  }
  return patterns;
}

void read_proxies(ConfigTable& table, ListenerSettings& listener) {
  for (const std::string& text :
       table.texts("trusted_proxies").value_or(std::vector<std::string>{})) {
    const auto network = transports::IpNetwork::parse(text);
    if (!network) {
      table.refuse("trusted_proxies", "listener.trusted_proxies: " + network.error().message);
    }
    listener.trusted_proxies.push_back(*network);
  }
  assign(listener.proxy_protocol, table.boolean("proxy_protocol"));
}

void check_proxies(const ConfigTable& table, const ListenerSettings& listener) {
  if (listener.url.scheme == Scheme::unix_socket && !listener.trusted_proxies.empty()) {
    table.refuse("trusted_proxies", "listener.trusted_proxies: a Unix socket has no addresses");
  }
  if (listener.proxy_protocol && listener.trusted_proxies.empty()) {
    table.refuse("proxy_protocol",
                 "listener.proxy_protocol: it needs `trusted_proxies`, the addresses that send the "
                 "header");
  }
}

// `what` is what only a WebSocket listener does.
std::optional<bool> websocket_switch(ConfigTable& table, const Url& url, const char* key,
                                     std::string_view what = "serves HTTP") {
  const std::optional<bool> given = table.boolean(key);
  if (given.value_or(false) && !is_websocket(url.scheme)) {
    table.refuse(key, fmt::format("listener.{}: only a ws:// or wss:// listener {}", key, what));
  }
  return given;
}

transports::EnabledRoutes read_routes(ConfigTable& table, const Url& url) {
  using transports::EnabledRoutes;
  constexpr std::array kKeys{
      std::pair{"healthz", &EnabledRoutes::healthz}, std::pair{"readyz", &EnabledRoutes::readyz},
      std::pair{"metrics", &EnabledRoutes::metrics}, std::pair{"console", &EnabledRoutes::console}};
  EnabledRoutes routes;
  for (const auto& [key, is_served] : kKeys) {
    assign(routes.*is_served, websocket_switch(table, url, key));
  }
  return routes;
}

}  // namespace

void read_listeners(ConfigTable& root, const RouterOptions& options, Config& config) {
  std::vector<transports::Url> given;
  for (const std::string& text : options.listen) {
    const auto url = transports::parse_url(text);
    if (!url) throw ConfigError({}, url.error().message);
    given.push_back(*url);
  }
  root.tables("listener", [&](ConfigTable& table) {
    ListenerSettings listener{.url = *transports::parse_url(kDefaultUrl)};
    assign(listener.url, table.parsed("url", transports::parse_url));
    assign(listener.ping_raw_sockets, table.boolean("ping_raw_sockets"));
    const TlsKeys tls(table);
    const auto origins = table.texts("origins");
    listener.routes = read_routes(table, listener.url);
    assign(listener.bridge, websocket_switch(table, listener.url, "bridge"));
    assign(listener.compression,
           websocket_switch(table, listener.url, "compression", "compresses"));
    read_proxies(table, listener);
    table.refuse_unknown_keys();
    check_proxies(table, listener);
    listener.tls = load_tls(table, listener.url, tls);
    if (origins) listener.origins = parse_origins(table, listener.url, *origins);
    const auto is_same = [&](const auto& url) { return to_string(url) == to_string(listener.url); };
    if (!given.empty() && std::ranges::none_of(given, is_same)) table.refuse_overrides("--listen");
    add(config.listeners, std::move(listener), table.location("url"));
  });
  if (given.empty()) return;

  const auto from_file = std::exchange(config.listeners, {});
  for (const transports::Url& url : given) {
    const auto same = std::ranges::find(
        from_file, to_string(url), [](const auto& listener) { return to_string(listener.url); });
    if (same == from_file.end() && is_secure(url.scheme)) {
      throw ConfigError(
          {}, to_string(url) + " needs a certificate: name it in a [[listener]] with that url");
    }
    add(config.listeners, same != from_file.end() ? *same : ListenerSettings{.url = url}, {});
  }
}

}  // namespace spillway::config
