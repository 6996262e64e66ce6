#include "auth/user_database.hpp"

#include <algorithm>

#include "base/crypto.hpp"

namespace spillway::auth {
namespace {

std::string public_key_lookup_key(const std::string& key) { return "the public key " + key; }

// Returns the most specific key first.
std::vector<std::string> certificate_lookup_keys(const std::string& digest,
                                                 const std::string& name) {
  std::vector<std::string> keys;
  if (!digest.empty()) keys.push_back("the certificate " + digest);
  if (!name.empty()) keys.push_back("the common name " + name);
  return keys;
}

std::vector<std::string> unix_lookup_keys(std::optional<std::uint32_t> uid,
                                          std::optional<std::uint32_t> gid) {
  std::vector<std::string> keys;
  if (uid) keys.push_back("the uid " + std::to_string(*uid));
  if (gid) keys.push_back("the gid " + std::to_string(*gid));
  return keys;
}

std::vector<std::string> presented_lookup_keys(const ClaimedIdentity& claim,
                                               const policy::PeerInfo& peer) {
  if (claim.method == Method::cryptosign) return {public_key_lookup_key(claim.public_key)};
  if (!peer.credentials) return {};
  const policy::Credentials& credentials = *peer.credentials;
  return claim.method == Method::tls ? certificate_lookup_keys(credentials.certificate_sha256,
                                                               credentials.certificate_common_name)
                                     : unix_lookup_keys(credentials.uid, credentials.gid);
}

bool can_use(const User& user, Method method) {
  switch (method) {
    case Method::ticket:
      return !user.ticket.empty();
    case Method::wampcra:
      return !user.cra_key.empty();
    case Method::cryptosign:
      return !user.public_keys.empty();
    case Method::tls:
      return !user.certificate_sha256.empty() || !user.certificate_common_name.empty();
    case Method::unix_peer:
      return user.uid || user.gid;
    case Method::anonymous:
      break;
  }
  return false;
}

// A hash under a random key, stable for the life of the process.
std::size_t keyed_hash(std::string_view text) {
  static const std::string kKey = crypto::random_bytes(32);
  return crypto::fingerprint(crypto::hmac_sha256(kKey, text));
}

std::string decoy_salt(std::string salt, std::string_view authid) {
  constexpr std::string_view kAlphabet =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const bool is_hex = salt.find_first_not_of(kAlphabet.substr(0, 16)) == std::string::npos;
  for (std::size_t at = 0; at < salt.size(); ++at) {
    if (kAlphabet.find(salt[at]) == std::string_view::npos) continue;
    const std::size_t hash = keyed_hash(std::to_string(at) + ' ' + std::string(authid));
    salt[at] = kAlphabet[hash % (is_hex ? 16 : kAlphabet.size())];
  }
  return salt;
}

}  // namespace

std::vector<std::string> lookup_keys_of(const User& user) {
  auto keys = certificate_lookup_keys(user.certificate_sha256, user.certificate_common_name);
  std::ranges::move(unix_lookup_keys(user.uid, user.gid), std::back_inserter(keys));
  std::ranges::transform(user.public_keys, std::back_inserter(keys), public_key_lookup_key);
  return keys;
}

UserDatabase::UserDatabase(Settings settings) : settings_(std::move(settings)) {
  if (!settings_.anonymous_role.empty()) methods_.insert(Method::anonymous);
  for (const Entry& entry : settings_.users) {
    const User& user = entry.second;
    for (std::size_t index = 0; index < kMethodNames.size(); ++index) {
      if (const auto method = static_cast<Method>(index); can_use(user, method)) {
        methods_.insert(method);
      }
    }
    for (std::string& key : lookup_keys_of(user)) by_lookup_key_.emplace(std::move(key), &entry);
    if (can_use(user, Method::wampcra)) cra_users_.push_back(&user);
    if (user.salting) salts_.insert(user.salting->salt);
  }
}

const Authenticator* UserDatabase::authenticator(Method method) const {
  const auto found = settings_.authenticators.find(method);
  return found == settings_.authenticators.end() ? nullptr : &found->second;
}

std::optional<UserRecord> UserDatabase::find(const ClaimedIdentity& claim,
                                             const policy::PeerInfo& peer) const {
  if (claim.method == Method::anonymous) {
    if (settings_.anonymous_role.empty()) return std::nullopt;
    return UserRecord{.role = settings_.anonymous_role};
  }
  const Entry* entry = find_entry(claim, peer);
  if (entry == nullptr) return std::nullopt;
  const auto& [authid, user] = *entry;
  UserRecord record{authid, user.role};
  record.extra = user.extra;
  record.claims = user.claims;
  if (claim.method == Method::ticket) record.secret = user.ticket;
  if (claim.method == Method::wampcra) {
    record.secret = user.cra_key;
    record.salting = user.salting;
  }
  if (claim.method == Method::cryptosign) {
    record.public_keys =
        claim.public_key.empty() ? user.public_keys : std::vector{claim.public_key};
  }
  return record;
}

const UserDatabase::Entry* UserDatabase::find_entry(const ClaimedIdentity& claim,
                                                    const policy::PeerInfo& peer) const {
  const bool by_name = claim.method == Method::ticket || claim.method == Method::wampcra ||
                       (claim.method == Method::cryptosign && claim.public_key.empty());
  if (by_name) {
    const auto found = settings_.users.find(claim.authid);
    const bool fits = found != settings_.users.end() && can_use(found->second, claim.method);
    return fits ? &*found : nullptr;
  }
  for (const std::string& key : presented_lookup_keys(claim, peer)) {
    const auto found = by_lookup_key_.find(key);
    if (found == by_lookup_key_.end()) continue;
    if (claim.authid.empty() || claim.authid == found->second->first) return found->second;
  }
  return nullptr;
}

std::optional<crypto::Salting> UserDatabase::decoy_salting(
    std::string_view authid, const std::optional<crypto::Salting>& example) const {
  std::optional<crypto::Salting> decoy =
      cra_users_.empty() ? example : cra_users_[keyed_hash(authid) % cra_users_.size()]->salting;
  // If users share a salt, a unique one would reveal the decoy.
  if (decoy && salts_.count(decoy->salt) < 2) decoy->salt = decoy_salt(decoy->salt, authid);
  return decoy;
}

}  // namespace spillway::auth
