#include "policy/auth/directory.hpp"

#include <algorithm>
#include <cstring>

#include "policy/auth/crypto.hpp"

namespace spillway::policy::auth {
namespace {

std::string key_mark(const std::string& key) { return "the public key " + key; }

// The most specific first.
std::vector<std::string> certificate_marks(const std::string& digest, const std::string& name) {
  std::vector<std::string> marks;
  if (!digest.empty()) marks.push_back("the certificate " + digest);
  if (!name.empty()) marks.push_back("the common name " + name);
  return marks;
}

std::vector<std::string> unix_marks(std::optional<std::uint32_t> uid,
                                    std::optional<std::uint32_t> gid) {
  std::vector<std::string> marks;
  if (uid) marks.push_back("the uid " + std::to_string(*uid));
  if (gid) marks.push_back("the gid " + std::to_string(*gid));
  return marks;
}

std::vector<std::string> marks_presented(const Claim& claim, const PeerInfo& peer) {
  if (claim.method == Method::cryptosign) return {key_mark(claim.public_key)};
  if (!peer.credentials) return {};
  const Credentials& shown = *peer.credentials;
  return claim.method == Method::tls
             ? certificate_marks(shown.certificate_sha256, shown.certificate_common_name)
             : unix_marks(shown.uid, shown.gid);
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

// The same for one text, for as long as the process lives.
std::size_t secret_hash(std::string_view text) {
  static const std::string kKey = random_bytes(32);
  std::size_t hash = 0;
  std::memcpy(&hash, hmac_sha256(kKey, text).data(), sizeof hash);
  return hash;
}

std::string lookalike(std::string salt, std::string_view authid) {
  constexpr std::string_view kAlphabet =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const bool is_hex = salt.find_first_not_of(kAlphabet.substr(0, 16)) == std::string::npos;
  for (std::size_t at = 0; at < salt.size(); ++at) {
    if (kAlphabet.find(salt[at]) == std::string_view::npos) continue;
    const std::size_t hash = secret_hash(std::to_string(at) + ' ' + std::string(authid));
    salt[at] = kAlphabet[hash % (is_hex ? 16 : kAlphabet.size())];
  }
  return salt;
}

}  // namespace

std::vector<std::string> marks_of(const User& user) {
  auto marks = certificate_marks(user.certificate_sha256, user.certificate_common_name);
  std::ranges::move(unix_marks(user.uid, user.gid), std::back_inserter(marks));
  std::ranges::transform(user.public_keys, std::back_inserter(marks), key_mark);
  return marks;
}

Directory::Directory(Settings settings) : settings_(std::move(settings)) {
  if (!settings_.anonymous_role.empty()) methods_.insert(Method::anonymous);
  for (const Entry& entry : settings_.users) {
    const User& user = entry.second;
    for (std::size_t index = 0; index < kMethodNames.size(); ++index) {
      if (const auto method = static_cast<Method>(index); can_use(user, method)) {
        methods_.insert(method);
      }
    }
    for (std::string& mark : marks_of(user)) by_mark_.emplace(std::move(mark), &entry);
    if (can_use(user, Method::wampcra)) cra_users_.push_back(&user);
    if (user.salting) salts_.insert(user.salting->salt);
  }
}

const Authenticator* Directory::authenticator(Method method) const {
  const auto found = settings_.authenticators.find(method);
  return found == settings_.authenticators.end() ? nullptr : &found->second;
}

std::optional<Candidate> Directory::find(const Claim& claim, const PeerInfo& peer) const {
  if (claim.method == Method::anonymous) {
    if (settings_.anonymous_role.empty()) return std::nullopt;
    return Candidate{.role = settings_.anonymous_role};
  }
  const Entry* entry = locate(claim, peer);
  if (entry == nullptr) return std::nullopt;
  const auto& [authid, user] = *entry;
  Candidate candidate{authid, user.role};
  if (claim.method == Method::ticket) candidate.secret = user.ticket;
  if (claim.method == Method::wampcra) {
    candidate.secret = user.cra_key;
    candidate.salting = user.salting;
  }
  if (claim.method == Method::cryptosign) {
    candidate.public_keys =
        claim.public_key.empty() ? user.public_keys : std::vector{claim.public_key};
  }
  return candidate;
}

const Directory::Entry* Directory::locate(const Claim& claim, const PeerInfo& peer) const {
  const bool by_name = claim.method == Method::ticket || claim.method == Method::wampcra ||
                       (claim.method == Method::cryptosign && claim.public_key.empty());
  if (by_name) {
    const auto found = settings_.users.find(claim.authid);
    const bool fits = found != settings_.users.end() && can_use(found->second, claim.method);
    return fits ? &*found : nullptr;
  }
  for (const std::string& mark : marks_presented(claim, peer)) {
    const auto found = by_mark_.find(mark);
    if (found == by_mark_.end()) continue;
    if (claim.authid.empty() || claim.authid == found->second->first) return found->second;
  }
  return nullptr;
}

std::optional<Salting> Directory::decoy_salting(std::string_view authid,
                                                const std::optional<Salting>& example) const {
  std::optional<Salting> decoy =
      cra_users_.empty() ? example : cra_users_[secret_hash(authid) % cra_users_.size()]->salting;
  // Where users share a salt, one of its own would give the decoy away.
  if (decoy && salts_.count(decoy->salt) < 2) decoy->salt = lookalike(decoy->salt, authid);
  return decoy;
}

}  // namespace spillway::policy::auth
