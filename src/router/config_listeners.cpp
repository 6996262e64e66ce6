// The [[listener]] tables, and --listen.
#include <algorithm>

#include "policy/log.hpp"
#include "router/config_sections.hpp"

namespace spillway::router {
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
         const std::string& place) {
  for (const ListenerSettings& earlier : listeners) {
    if (!collide(earlier.url, listener.url)) continue;
    throw ConfigError(place, fmt::format("duplicate listener: {} has the address of {}",
                                         to_string(listener.url), to_string(earlier.url)));
  }
  listeners.push_back(std::move(listener));
}

}  // namespace

void read_listeners(ConfigTable& root, const RouterOptions& options, Config& config) {
  root.tables("listener", [&](ConfigTable& table) {
    ListenerSettings listener{.url = *transports::parse_url(kDefaultUrl)};
    assign(listener.url, table.parsed("url", transports::parse_url));
    assign(listener.ping_raw_sockets, table.boolean("ping_raw_sockets"));
    table.refuse_unknown_keys();
    add(config.listeners, std::move(listener), table.place("url"));
  });
  if (options.listen.empty()) return;

  const auto from_file = std::exchange(config.listeners, {});
  for (const std::string& text : options.listen) {
    const auto url = transports::parse_url(text);
    if (!url) throw ConfigError({}, url.error().message);
    const auto same = std::ranges::find(
        from_file, to_string(*url), [](const auto& listener) { return to_string(listener.url); });
    add(config.listeners, same != from_file.end() ? *same : ListenerSettings{.url = *url}, {});
  }
}

}  // namespace spillway::router
