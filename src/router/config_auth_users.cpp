// The [[realm.user]] tables.
#include "policy/auth/crypto.hpp"
#include "policy/auth/directory.hpp"
#include "policy/log.hpp"
#include "router/config_sections.hpp"

namespace spillway::router {
namespace {

namespace auth = policy::auth;

constexpr std::size_t kSha256Size = 32;

// The error leaves the text out: it may be a private key, given by mistake.
std::string hex_in(const ConfigTable& table, std::string_view key, std::string_view text,
                   std::size_t size) {
  if (auto hex = auth::canonical_hex(text, size)) return std::move(*hex);
  throw ConfigError(table.place(key), fmt::format("{}: expected {} hex digits", key, 2 * size));
}

void read_cra(ConfigTable& table, auth::User& user) {
  const std::string password = read_secret(table, "secret");
  const std::string derived = read_secret(table, "derived_key");
  const auto salt = table.text("salt");
  const auto iterations = table.integer("iterations", 1, auth::Salting::kMostIterations);
  const auto keylen = table.integer("keylen", 1, auth::Salting::kLongestKey);
  table.refuse_unknown_keys();
  if (!salt) {
    if (iterations || keylen || !derived.empty()) {
      throw ConfigError(table.place(), "derived_key, iterations and keylen need a salt");
    }
    user.cra_key = password;
    return;
  }

  auth::Salting& salting = user.salting.emplace(auth::Salting{*salt});
  assign(salting.iterations, iterations);
  assign(salting.keylen, keylen);
  if (password.empty() == derived.empty()) {
    throw ConfigError(table.place("salt"), "a salt needs either secret or derived_key");
  }
  if (password.empty() && !auth::is_derived_key(derived, salting)) {
    throw ConfigError(table.place("derived_key"),
                      fmt::format("derived_key: expected {} bytes in base64", salting.keylen));
  }
  user.cra_key = password.empty() ? derived : auth::derive_key(password, salting);
}

auth::User read_user(ConfigTable& table) {
  auth::User user;
  assign(user.role, table.text("role"));
  user.ticket = read_secret(table, "ticket");
  for (const std::string& key : table.texts("public_keys").value_or(std::vector<std::string>{})) {
    user.public_keys.push_back(hex_in(table, "public_keys", key, auth::kPublicKeySize));
  }
  if (const auto digest = table.text("certificate_sha256")) {
    user.certificate_sha256 = hex_in(table, "certificate_sha256", *digest, kSha256Size);
  }
  assign(user.certificate_common_name, table.text("certificate_common_name"));
  if (const auto uid = table.integer("uid", 0, UINT32_MAX)) user.uid = static_cast<uid_t>(*uid);
  if (const auto gid = table.integer("gid", 0, UINT32_MAX)) user.gid = static_cast<gid_t>(*gid);
  read_cra(table, user);
  return user;
}

}  // namespace

void read_users(ConfigTable& realm, auth::Settings& settings) {
  std::map<std::string, std::string> owners;
  realm.tables("user", [&](ConfigTable& table) {
    const std::string authid = table.text("authid").value_or("");
    const auth::User user = read_user(table);
    const auto refuse = [&](std::string_view key, const std::string& cause) {
      throw ConfigError(table.place(key), fmt::format("user {}: {}", quote(authid), cause));
    };
    if (authid.empty() || authid.size() > auth::kLongestAuthid) {
      refuse("authid", fmt::format("expected an authid of 1 to {} bytes", auth::kLongestAuthid));
    }
    if (user.role != auth::kTrusted && !settings.roles.contains(user.role)) {
      refuse("role", "this realm has no role " + quote(user.role));
    }
    const auto marks = auth::marks_of(user);
    if (marks.empty() && user.ticket.empty() && user.cra_key.empty()) {
      refuse({}, "it needs a ticket, a secret, public_keys, a certificate, a uid or a gid");
    }
    if (!settings.users.emplace(authid, user).second) refuse("authid", "it is listed twice");
    for (const std::string& mark : marks) {
      const std::string& owner = owners.emplace(mark, authid).first->second;
      if (owner != authid) refuse({}, fmt::format("{} is also that of {}", mark, quote(owner)));
    }
  });
}

}  // namespace spillway::router
