// The [[realm.jwt]] tables.
#include <algorithm>
#include <utility>

#include "auth/tokens/key_sets.hpp"
#include "auth/tokens/token.hpp"
#include "base/log.hpp"
#include "config/sections.hpp"
#include "config/text_file.hpp"
#include "transports/http/http_client.hpp"

namespace spillway::config {
namespace {

// Where an issuer's keys come from. Exactly one is not empty.
struct KeySources {
  std::string secret;
  std::string public_key_file;
  std::string jwks_file;
  std::string jwks_url;
};

std::vector<auth::Algorithm> algorithms_among(const ConfigTable& table,
                                              const std::optional<std::vector<std::string>>& names,
                                              const KeySources& sources) {
  if (!names && !sources.secret.empty()) return {auth::Algorithm::hs256};
  const std::string expected = fmt::format("algorithms: expected a list of any of {}",
                                           fmt::join(auth::kAlgorithmNames, ", "));
  if (!names || names->empty()) table.refuse("algorithms", expected);
  std::vector<auth::Algorithm> algorithms;
  for (const std::string& name : *names) {
    const auto algorithm = enum_named<auth::Algorithm>(auth::kAlgorithmNames, name);
    if (!algorithm) table.refuse("algorithms", expected + ", not " + quote(name));
    const bool needs_secret = *algorithm == auth::Algorithm::hs256;
    if (sources.jwks_file.empty() && needs_secret == sources.secret.empty()) {
      table.refuse("algorithms",
                   needs_secret
                       ? "algorithms: HS256 needs a secret, as anyone could sign with a public key"
                       : fmt::format("algorithms: {} needs a public key, not a secret", name));
    }
    algorithms.push_back(*algorithm);
  }
  return algorithms;
}

template <class T>
T required_from(const ConfigTable& table, std::string_view key, Expected<T> result) {
  if (!result) table.refuse(key, fmt::format("{}: {}", key, result.error().message));
  return std::move(*result);
}

void check_jwks_url(const ConfigTable& table, const auth::JwksUrl& jwks) {
  const std::string host = required_from(table, "jwks_url", transports::host_of_http_url(jwks.url));
  if (!jwks.ca_file.empty()) required_from(table, "ca_file", read_text_file(jwks.ca_file));
  const bool is_local = host == "localhost" || host == "127.0.0.1" || host == "[::1]";
  if (is_local || jwks.url.starts_with("https:")) return;
  spdlog::warn("{}: jwks_url is not https, so whoever can answer for {} can log in as anyone",
               table.location("jwks_url"), quote(host));
}

auth::KeySet load_keys(const ConfigTable& table, const KeySources& sources,
                       const std::vector<auth::Algorithm>& algorithms) {
  if (!sources.secret.empty()) {
    return {required_from(table, "secret", auth::VerificationKey::from_secret(sources.secret))};
  }
  if (!sources.public_key_file.empty()) {
    const auto pem =
        required_from(table, "public_key_file", read_text_file(sources.public_key_file));
    return required_from(table, "public_key_file", auth::read_pem_keys(pem, algorithms));
  }
  const auto json = required_from(table, "jwks_file", read_text_file(sources.jwks_file));
  auth::Jwks jwks = required_from(table, "jwks_file", auth::read_jwks(json, algorithms));
  if (!jwks.refused.empty()) table.refuse("jwks_file", "jwks_file: " + jwks.refused.front());
  return std::move(jwks.keys);
}

void check_unnamed_keys(const ConfigTable& table, const auth::Issuer& issuer) {
  for (const auth::Algorithm algorithm : issuer.algorithms) {
    const auto count = std::ranges::count_if(issuer.keys, [&](const auth::VerificationKey& key) {
      return key.algorithm() == algorithm && key.id().empty();
    });
    if (std::cmp_less_equal(count, auth::kMaxKeysTried)) continue;
    table.refuse(fmt::format(
        "[[realm.jwt]] has {} keys for {} without a kid, and the router tries only {}: remove the "
        "old ones, or name them in a jwks_file",
        count, name_of(algorithm), auth::kMaxKeysTried));
  }
}

auth::Issuer read_issuer(ConfigTable& table, const auth::Settings& settings) {
  using namespace std::chrono_literals;
  auth::Issuer issuer;
  assign(issuer.name, table.text("issuer"));
  assign(issuer.audience, table.text("audience"));
  const KeySources sources{read_secret(table, "secret"), table.text("public_key_file").value_or(""),
                           table.text("jwks_file").value_or(""),
                           table.secret("jwks_url").value_or("")};
  const auto refresh = table.duration("jwks_refresh", 1s, 24h);
  assign(issuer.jwks.ca_file, table.text("ca_file"));
  const auto algorithms = table.texts("algorithms");
  assign(issuer.authid_claim, table.text("authid_claim"));
  assign(issuer.authid_prefix, table.text_or_empty("authid_prefix"));
  assign(issuer.role_claim, table.text_or_empty("role_claim"));
  issuer.default_role = read_role_name(table, "default_role", settings);
  assign(issuer.leeway, table.duration("leeway", 0s, 5min));
  table.refuse_unknown_keys();

  const std::array given{sources.secret, sources.public_key_file, sources.jwks_file,
                         sources.jwks_url};
  if (std::ranges::count(given, "") + 1 != std::ssize(given)) {
    table.refuse(
        "[[realm.jwt]] needs exactly one of jwks_url, jwks_file, public_key_file and secret");
  }
  if (settings.roles.empty()) table.refuse("[[realm.jwt]] needs a [[realm.role]] that it can give");
  if (issuer.role_claim.empty() && issuer.default_role.empty()) {
    table.refuse("role_claim", "without a role_claim, tokens need a default_role");
  }
  issuer.algorithms = algorithms_among(table, algorithms, sources);
  if (sources.jwks_url.empty()) {
    if (refresh || !issuer.jwks.ca_file.empty())
      table.refuse("jwks_refresh and ca_file need a jwks_url");
    issuer.keys = load_keys(table, sources, issuer.algorithms);
    check_unnamed_keys(table, issuer);
  } else {
    issuer.jwks.url = sources.jwks_url;
    assign(issuer.jwks.refresh, refresh);
    check_jwks_url(table, issuer.jwks);
  }
  return issuer;
}

}  // namespace

void read_issuers(ConfigTable& realm_table, auth::Settings& settings) {
  realm_table.tables("jwt", [&](ConfigTable& table) {
    auth::Issuer issuer = read_issuer(table, settings);
    for (const auth::Issuer& earlier : settings.issuers) {
      if (earlier.name == issuer.name) {
        table.refuse(
            "issuer",
            fmt::format("two [[realm.jwt]] have the issuer {}: put its keys in one jwks_file",
                        quote(issuer.name)));
      }
      if (earlier.authid_prefix == issuer.authid_prefix) {
        table.refuse("authid_prefix",
                     "authid_prefix must differ between a realm's issuers, or each could log in as "
                     "the other's users");
      }
    }
    settings.issuers.push_back(std::move(issuer));
  });
}

}  // namespace spillway::config
