// The [[realm.user]] tables.
#include "auth/user_database.hpp"
#include "base/crypto.hpp"
#include "base/log.hpp"
#include "config/sections.hpp"
#include "realm/login_extra.hpp"

namespace spillway::config {
namespace {

constexpr std::size_t kSha256Size = 32;

// The error omits the text, which may be a private key given by mistake.
std::string hex_in(const ConfigTable& table, std::string_view key, std::string_view text,
                   std::size_t size) {
  if (auto hex = crypto::canonical_hex(text, size)) return std::move(*hex);
  table.refuse(key, fmt::format("{}: expected {} hex digits", key, 2 * size));
}

void read_cra(ConfigTable& table, auth::User& user) {
  const std::string password = read_secret(table, "secret");
  const std::string derived = read_secret(table, "derived_key");
  const auto salt = table.text("salt");
  const auto iterations = table.integer("iterations", 1, crypto::Salting::kMaxIterations);
  const auto keylen = table.integer("keylen", 1, crypto::Salting::kMaxKeyLength);
  table.refuse_unknown_keys();
  if (!salt) {
    if (iterations || keylen || !derived.empty()) {
      table.refuse("derived_key, iterations and keylen need a salt");
    }
    user.cra_key = password;
    return;
  }

  crypto::Salting& salting = user.salting.emplace(crypto::Salting{*salt});
  assign(salting.iterations, iterations);
  assign(salting.keylen, keylen);
  if (password.empty() == derived.empty()) {
    table.refuse("salt", "a salt needs either secret or derived_key");
  }
  if (password.empty() && !crypto::is_derived_key(derived, salting)) {
    table.refuse("derived_key",
                 fmt::format("derived_key: expected {} bytes in base64", salting.keylen));
  }
  user.cra_key = password.empty() ? derived : crypto::derive_key(password, salting);
}

auth::User read_user(ConfigTable& table) {
  auth::User user;
  assign(user.role, table.text("role"));
  user.ticket = read_secret(table, "ticket");
  for (const std::string& key : table.texts("public_keys").value_or(std::vector<std::string>{})) {
    user.public_keys.push_back(hex_in(table, "public_keys", key, crypto::kEd25519KeySize));
  }
  if (const auto digest = table.text("certificate_sha256")) {
    user.certificate_sha256 = hex_in(table, "certificate_sha256", *digest, kSha256Size);
  }
  assign(user.certificate_common_name, table.text("certificate_common_name"));
  if (const auto uid = table.integer("uid", 0, UINT32_MAX)) user.uid = static_cast<uid_t>(*uid);
  if (const auto gid = table.integer("gid", 0, UINT32_MAX)) user.gid = static_cast<gid_t>(*gid);
  assign(user.extra, table.dictionary("extra"));
  assign(user.claims, table.dictionary("claims"));
  read_cra(table, user);
  return user;
}

}  // namespace

void read_users(ConfigTable& realm_table, auth::Settings& settings) {
  std::map<std::string, std::string> owners;
  realm_table.tables("user", [&](ConfigTable& table) {
    const std::string authid = table.text("authid").value_or("");
    const auth::User user = read_user(table);
    const auto refuse = [&](std::string_view key, const std::string& cause) {
      table.refuse(key, fmt::format("user {}: {}", quote(authid), cause));
    };
    if (authid.empty() || authid.size() > policy::kMaxAuthidLength) {
      refuse("authid",
             fmt::format("expected an authid of 1 to {} bytes", policy::kMaxAuthidLength));
    }
    if (user.role != auth::kTrustedRole && !settings.roles.contains(user.role)) {
      refuse("role", "this realm has no role " + quote(user.role));
    }
    if (realm::exceeds_extra_limit(user.extra)) {
      refuse("extra", fmt::format("extra may have {} bytes", realm::kMaxExtraBytes));
    }
    if (const auto failure =
            user.claims.is_null() ? std::nullopt : realm::check_claims(user.claims)) {
      refuse("claims", failure->message);
    }
    const auto keys = auth::lookup_keys_of(user);
    if (keys.empty() && user.ticket.empty() && user.cra_key.empty()) {
      refuse({}, "it needs a ticket, a secret, public_keys, a certificate, a uid or a gid");
    }
    if (!settings.users.emplace(authid, user).second) refuse("authid", "it is listed twice");
    for (const std::string& lookup_key : keys) {
      const std::string& owner = owners.emplace(lookup_key, authid).first->second;
      if (owner != authid) {
        refuse({}, fmt::format("{} is also that of {}", lookup_key, quote(owner)));
      }
    }
  });
}

}  // namespace spillway::config
