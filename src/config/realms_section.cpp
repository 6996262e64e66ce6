// The [[realm]] tables, and --realm.
#include <algorithm>

#include "base/log.hpp"
#include "config/sections.hpp"
#include "config/webhooks_section.hpp"
#include "policy/slow_client_policy.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::config {
namespace {

struct LocatedRealm {
  RealmConfig settings;
  std::string location;
};

Expected<std::chrono::milliseconds> timeout_unit_named(std::string_view name) {
  if (name == "ms") return std::chrono::milliseconds{1};
  if (name == "s") return std::chrono::milliseconds{1000};
  return Failure{R"(call_timeout_unit: expected "ms" or "s", not )" + quote(name)};
}

void read_listen(ConfigTable& table, listen::Settings& settings) {
  using namespace std::chrono_literals;
  assign(settings.scheduler, table.parsed("scheduler", listen::scheduler_named));
  assign(settings.offer_timeout, table.duration("offer_timeout", 1ms));
  assign(settings.rediscover, table.duration("rediscover", 1ms));
  assign(settings.linger, table.duration("linger", 0ms));
  assign(settings.max_listeners, table.integer("max_listeners", 0));
  assign(settings.max_offers, table.integer("max_offers", 1));
}

void read_resume(ConfigTable& table, resume::Settings& settings) {
  assign(settings.window, table.duration("window", std::chrono::milliseconds{0}));
  assign(settings.max_sessions, table.integer("max_sessions", 1));
  assign(settings.max_per_authid, table.integer("max_per_authid", 1));
}

LocatedRealm read_realm(ConfigTable& table) {
  RealmConfig realm;
  assign(realm.name, table.text("name"));
  assign(realm.open, table.boolean("open"));
  assign(realm.strict_uris, table.boolean("strict_uris"));
  assign(realm.sequential_ids, table.boolean("sequential_ids"));
  assign(realm.send_revocations, table.boolean("send_revocations"));
  assign(realm.call_timeout_unit, table.parsed("call_timeout_unit", timeout_unit_named));
  table.table("slow_client", [&](ConfigTable& inner) {
    read_slow_client(inner, realm.slow_client, realm.client_may_choose);
  });
  table.table("rate_limit", [&](ConfigTable& inner) { read_rate_limit(inner, realm.rate_limit); });
  read_auth(table, realm);
  table.table("listen", [&](ConfigTable& inner) { read_listen(inner, realm.listen); });
  table.table("resume", [&](ConfigTable& inner) { read_resume(inner, realm.resume); });
  read_streams(table, realm);
  read_webhooks(table, realm);
  table.refuse_unknown_keys();
  return {std::move(realm), table.location("name")};
}

const LocatedRealm* find(const std::vector<LocatedRealm>& realms, std::string_view name) {
  const auto found =
      std::ranges::find_if(realms, [&](const auto& realm) { return realm.settings.name == name; });
  return found == realms.end() ? nullptr : &*found;
}

void check_name(const std::vector<LocatedRealm>& earlier, const std::string& name,
                const std::string& location, const policy::Limits& limits) {
  if (const auto failure = wamp::check_uri(name, {.max_length = limits.max_uri_length})) {
    throw ConfigError(location,
                      fmt::format("bad realm name {}: {}", quote(name), failure->message));
  }
  if (find(earlier, name) != nullptr) {
    throw ConfigError(location, fmt::format("duplicate realm {}", quote(name)));
  }
}

void check_exposure(const LocatedRealm& realm, const Config& config) {
  const auto url = exposed_listener_url(realm.settings, config);
  if (!url) return;
  throw ConfigError(
      realm.location,
      fmt::format("realm {0} would admit anyone who can reach {1}, with every right: listen on "
                  "127.0.0.1, give it users and roles, or set `open = true` in the "
                  "configuration's [[realm]] with `name = {0}`",
                  quote(realm.settings.name), *url));
}

}  // namespace

std::optional<std::string> exposed_listener_url(const RealmConfig& realm, const Config& config) {
  if (realm.open || !realm.auth.is_unrestricted()) return std::nullopt;
  for (const auto& listener : config.listeners) {
    if (!is_local(listener.url)) return to_string(listener.url);
  }
  return std::nullopt;
}

Expected<wamp::Match> parse_match(std::string_view name) {
  if (const auto match = wamp::match_named(name)) return *match;
  return Failure{R"(match: expected "exact", "prefix" or "wildcard", not )" + quote(name)};
}

void read_slow_client(ConfigTable& table, SlowClientPolicy& slow_client, bool& client_may_choose) {
  assign(slow_client.policy, table.parsed("policy", policy::policy_named));
  slow_client.max_events = table.integer("max_events", 1);
  slow_client.max_bytes = table.size("max_bytes", 1);
  slow_client.max_age = table.duration("max_age", std::chrono::milliseconds{1});
  assign(client_may_choose, table.boolean("client_may_choose"));
  table.refuse_unknown_keys();
  if (const auto failure = policy::check(slow_client)) {
    table.refuse("policy", failure->message + ": set max_events, max_bytes or max_age");
  }
}

void read_rate_limit(ConfigTable& table, policy::RateLimit& limit) {
  assign(limit.messages, table.integer("messages", 1));
  assign(limit.bytes, table.size("bytes", 1));
  assign(limit.burst, table.duration("burst", std::chrono::milliseconds{0}));
}

void read_realms(ConfigTable& root, const RouterOptions& options, Config& config) {
  std::vector<LocatedRealm> realms;
  root.tables("realm", [&](ConfigTable& table) {
    LocatedRealm realm = read_realm(table);
    check_name(realms, realm.settings.name, realm.location, config.limits);
    if (!options.realms.empty() && std::ranges::count(options.realms, realm.settings.name) == 0)
      table.refuse_overrides("--realm");
    realms.push_back(std::move(realm));
  });
  // Report a misspelt [[realms]] first, rather than the resulting error about the default realm.
  root.refuse_unknown_keys();

  if (!options.realms.empty()) {
    const auto from_file = std::exchange(realms, {});
    for (const std::string& name : options.realms) {
      check_name(realms, name, {}, config.limits);
      const LocatedRealm* same = find(from_file, name);
      realms.push_back(same != nullptr ? *same : LocatedRealm{.settings = {{.name = name}}});
    }
  }
  if (realms.empty()) realms.emplace_back();
  for (LocatedRealm& realm : realms) {
    check_exposure(realm, config);
    config.realms.push_back(std::move(realm.settings));
  }
}

}  // namespace spillway::config
