// A realm's [[realm.role]], [[realm.authenticator]] and [realm.auth] tables.
#include <algorithm>

#include "auth/uri_template.hpp"
#include "base/log.hpp"
#include "config/sections.hpp"

namespace spillway::config {
namespace {

using std::chrono::milliseconds;

// Returns the positions in `known` of the names in a required list.
template <std::size_t N>
std::bitset<N> positions_among(const ConfigTable& table, std::string_view key,
                               const std::optional<std::vector<std::string>>& names,
                               const std::array<std::string_view, N>& known) {
  const std::string expected =
      fmt::format("{}: expected a list of any of {}", key, fmt::join(known, ", "));
  if (!names) table.refuse(expected);
  std::bitset<N> positions;
  for (const std::string& name : *names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) table.refuse(key, expected + ", not " + quote(name));
    positions.set(static_cast<std::size_t>(found - known.begin()));
  }
  return positions;
}

void require_uri(const ConfigTable& table, std::string_view key, std::string_view uri,
                 wamp::Match match = wamp::Match::exact) {
  if (const auto failure = wamp::check_uri(uri, {.max_length = UINT16_MAX}, match)) {
    table.refuse(key, fmt::format("{}: {}", key, failure->message));
  }
}

auth::UriTemplate require_template(const ConfigTable& table, std::string_view key,
                                   std::string_view text, wamp::Match match) {
  auto parsed = auth::UriTemplate::parse(text, match);
  if (!parsed) table.refuse(key, fmt::format("{}: {}", key, parsed.error().message));
  return std::move(*parsed);
}

std::optional<auth::AuthCallout> read_callout(ConfigTable& table, std::string_view procedure_key,
                                              std::string_view callback_key) {
  const auto procedure = table.text(procedure_key);
  const bool callback = table.boolean(callback_key).value_or(false);
  if (!procedure) return callback ? std::optional(auth::AuthCallout{}) : std::nullopt;
  if (callback) {
    table.refuse(callback_key, fmt::format("give either {} or {}", procedure_key, callback_key));
  }
  require_uri(table, procedure_key, *procedure);
  if (wamp::is_reserved(*procedure)) {
    table.refuse(procedure_key, "nobody can register " + quote(*procedure));
  }
  return auth::AuthCallout{*procedure};
}

void read_permission(ConfigTable& table, auth::Role& role) {
  auth::Permission permission;
  const auto uri = table.text_or_empty("uri");
  assign(permission.match, table.parsed("match", parse_match));
  assign(permission.disclose, table.boolean("disclose"));
  const auto allow = table.texts("allow");
  table.refuse_unknown_keys();
  permission.allowed = positions_among(table, "allow", allow, auth::kActionNames);
  if (!uri) table.refuse("a permission needs a uri");
  if (uri->ends_with('*')) table.refuse("uri", R"(uri: leave out the * and set match = "prefix")");
  require_uri(table, "uri", require_template(table, "uri", *uri, permission.match).example(),
              permission.match);
  permission.uri = *uri;
  if (std::ranges::any_of(role.permissions, [&](const auth::Permission& earlier) {
        return earlier.uri == permission.uri && earlier.match == permission.match;
      })) {
    table.refuse("uri", "duplicate permission for " + quote(*uri));
  }
  role.permissions.push_back(std::move(permission));
}

void read_role(ConfigTable& table, RealmConfig& realm) {
  auth::Settings& settings = realm.auth;
  auth::Role role;
  const auto name = table.text("name");
  role.authorizer = read_callout(table, "authorizer", "authorizer_callback");
  assign(role.authorizer_decides_patterns, table.boolean("authorizer_decides_patterns"));
  assign(role.read_authextra, table.boolean("read_authextra"));
  role.queues = table.texts("queues");
  for (const std::string& queue : role.queues.value_or(std::vector<std::string>{})) {
    if (queue.empty()) table.refuse("queues", "queues: a queue's name cannot be empty");
    require_template(table, "queues", queue, wamp::Match::exact);
  }
  const bool is_resumable = table.boolean("resume").value_or(false);
  table.tables("permission", [&](ConfigTable& inner) { read_permission(inner, role); });
  table.table("slow_client", [&](ConfigTable& inner) {
    read_slow_client(inner, role.slow_client.emplace(), role.client_may_choose);
  });
  std::optional<policy::RateLimit> rate_limit;
  table.table("rate_limit",
              [&](ConfigTable& inner) { read_rate_limit(inner, rate_limit.emplace()); });
  table.refuse_unknown_keys();
  if (!name) table.refuse("a role needs a name");
  if (*name == auth::kTrustedRole) {
    table.refuse("name", "the role trusted is built in, and has every right");
  }
  if (!settings.roles.emplace(*name, std::move(role)).second) {
    table.refuse("name", "duplicate role " + quote(*name));
  }
  if (is_resumable) realm.resume.roles.insert(*name);
  if (rate_limit) realm.role_rate_limits.emplace(*name, *rate_limit);
}

void read_authenticator(ConfigTable& table, auth::Settings& settings) {
  const auto callout = read_callout(table, "procedure", "callback");
  const std::string default_role = read_role_name(table, "default_role", settings);
  const auto names = table.texts("methods");
  const bool forward_errors = table.boolean("forward_errors").value_or(false);
  table.refuse_unknown_keys();
  const auto methods = positions_among(table, "methods", names, auth::kMethodNames);
  if (!callout || methods.none()) {
    table.refuse("an authenticator needs methods, and a procedure or callback = true");
  }
  if (settings.roles.empty()) {
    table.refuse("an authenticator needs a [[realm.role]] that it can give");
  }
  for (std::size_t index = 0; index < methods.size(); ++index) {
    const auto method = static_cast<auth::Method>(index);
    if (methods[index] &&
        !settings.authenticators.insert({method, {*callout, default_role, forward_errors}})
             .second) {
      table.refuse("methods", fmt::format("{} has an authenticator already", name_of(method)));
    }
  }
}

void read_auth_options(ConfigTable& table, auth::Settings& settings) {
  settings.anonymous_role = read_role_name(table, "anonymous", settings);
  assign(settings.callout_timeout, table.duration("timeout", milliseconds{1}));
  assign(settings.max_failures, table.integer("max_failures", 1, 1'000'000));
  assign(settings.failure_window, table.duration("failure_window", milliseconds{1}));
  table.refuse_unknown_keys();
  if (settings.is_unrestricted()) table.refuse("[realm.auth] does nothing without roles or users");
  if (settings.anonymous_role.empty()) return;

  if (settings.authenticators.contains(auth::Method::anonymous)) {
    table.refuse("anonymous", "anonymous has an authenticator already");
  }
  const auto callouts = settings.callout_procedures();
  for (const auth::Permission& permission :
       settings.roles.at(settings.anonymous_role).permissions) {
    if (permission.match == wamp::Match::exact && permission.allowed.any() &&
        std::ranges::find(callouts, permission.uri) != callouts.end()) {
      table.refuse("anonymous",
                   fmt::format("anyone could take over or question {}: grant it to a role "
                               "that needs a login",
                               quote(permission.uri)));
    }
  }
}

}  // namespace

std::string read_role_name(ConfigTable& table, std::string_view key,
                           const auth::Settings& settings) {
  auto name = table.text(key);
  if (!name || settings.roles.contains(*name)) return name.value_or("");
  table.refuse(key, fmt::format("{}: no [[realm.role]] is named {}", key, quote(*name)));
}

void read_auth(ConfigTable& table, RealmConfig& realm) {
  auth::Settings& settings = realm.auth;
  table.tables("role", [&](ConfigTable& inner) { read_role(inner, realm); });
  read_users(table, settings);
  read_issuers(table, settings);
  table.tables("authenticator", [&](ConfigTable& inner) { read_authenticator(inner, settings); });
  table.table("auth", [&](ConfigTable& inner) { read_auth_options(inner, settings); });
}

std::optional<Failure> check_callbacks(const Config& config, const RouterOptions& host) {
  bool authenticates = false;
  bool authorizes = false;
  for (const RealmConfig& realm : config.realms) {
    for (const auto& [method, authenticator] : realm.auth.authenticators) {
      authenticates = authenticates || authenticator.callout.is_host();
    }
    for (const auto& [name, role] : realm.auth.roles) {
      authorizes = authorizes || (role.authorizer && role.authorizer->is_host());
    }
  }
  // An unused callback is an error, because its author would assume that the router is protected.
  if (authenticates != static_cast<bool>(host.authenticate)) {
    return Failure{
        "RouterOptions::authenticate and a [[realm.authenticator]] with `callback = true` need "
        "each other"};
  }
  if (authorizes != static_cast<bool>(host.authorize)) {
    return Failure{
        "RouterOptions::authorize and a [[realm.role]] with `authorizer_callback = true` need "
        "each other"};
  }
  return std::nullopt;
}

}  // namespace spillway::config
