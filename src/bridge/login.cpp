#include "bridge/login.hpp"

#include <openssl/crypto.h>

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "realm/wamp_error.hpp"
#include "transports/url.hpp"
#include "wamp/codec/timestamp.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::bridge {
namespace {

bool is_integer(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Takes either alphabet, with or without padding. An unescaped '+' has become a space by now.
std::string digest_in(std::string text) {
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, ' ', '+');
  std::ranges::replace(text, '_', '/');
  text.resize((text.size() + 3) / 4 * 4, '=');
  return from_base64(text).value_or("");
}

LoginMessages messages_for(const char* method, const std::string& authid,
                           const std::string& ticket) {
  const Value role = wamp::role_with({"payload_passthru_mode"});
  Value details{{"roles", {{"publisher", role}, {"caller", role}}}};
  if (method != nullptr) details["authmethods"] = Value::array({method});
  if (!authid.empty()) details["authid"] = authid;
  // The realm has been chosen already.
  return {Value::array({1, nullptr, std::move(details)}).dump(),
          Value::array({5, ticket, Value::object()}).dump()};
}

}  // namespace

Expected<std::optional<Signature>, Refusal> read_signature(std::string_view target, WallTime now) {
  using transports::query_parameter;
  if (!query_parameter(target, "key") && !query_parameter(target, "signature")) {
    return std::optional<Signature>();
  }
  constexpr std::array kNames{"key", "timestamp", "seq", "nonce", "signature"};
  std::array<std::string, kNames.size()> values;
  for (std::size_t index = 0; index < kNames.size(); ++index) {
    values.at(index) = query_parameter(target, kNames.at(index)).value_or("");
    if (values.at(index).empty()) {
      return bad_request(fmt::format("a signed request needs `{}` in its query", kNames.at(index)));
    }
  }
  const auto& [key, timestamp, seq, nonce, signature] = values;
  if (!is_integer(seq) || !is_integer(nonce)) {
    return bad_request("`seq` and `nonce` must be integers");
  }
  const auto time = wamp::parse_rfc3339(timestamp);
  if (!time) return bad_request("`timestamp` must be a time such as 2026-10-14T16:59:51.123Z");
  if (std::chrono::abs(time->to_time() - now) > ReplayGuard::kWindow) {
    return bad_request(fmt::format("`timestamp` is more than {} s from the router's time, {}",
                                   ReplayGuard::kWindow.count(), wamp::to_iso8601_ms(now)));
  }
  return std::optional(
      Signature{key, time->to_time(), key + timestamp + seq + nonce, digest_in(signature)});
}

std::optional<Refusal> refusal_for(ReplayGuard::Verdict verdict) {
  switch (verdict) {
    case ReplayGuard::Verdict::replayed:
      return denied("this signed request has been received before: sign it anew");
    case ReplayGuard::Verdict::too_old:
      return denied(
          "the router does not remember requests as old as this one, and so cannot rule out a "
          "replay: check the client's clock, and sign it anew");
    case ReplayGuard::Verdict::full:
      return Refusal{Status::unavailable, std::string(realm::error::kLimitExceeded),
                     "the router remembers as many signed requests as it can: try again later"};
    case ReplayGuard::Verdict::fresh:
      break;
  }
  return std::nullopt;
}

// Behind a proxy, the credentials that came before may be another user's.
bool Claim::operator==(const Claim& other) const {
  return realm == other.realm && address == other.address && signer == other.signer &&
         authorization.size() == other.authorization.size() &&
         CRYPTO_memcmp(authorization.data(), other.authorization.data(), authorization.size()) == 0;
}

Expected<LoginMessages, Refusal> login_messages(const Claim& claim) {
  if (claim.signer) {
    if (!is_utf8(*claim.signer)) return bad_request("`key` is not UTF-8");
    return messages_for("wampcra", *claim.signer, "");
  }
  const std::string& header = claim.authorization;
  if (header.empty()) return messages_for(nullptr, "", "");

  const std::size_t space = std::min(header.find(' '), header.size());
  const std::string scheme = transports::lower_case(header.substr(0, space));
  const std::string value =
      header.substr(std::min(header.find_first_not_of(' ', space), header.size()));
  if (scheme == "bearer" && !value.empty() && is_utf8(value)) {
    return messages_for("ticket", "", value);
  }
  const std::string pair = scheme == "basic" ? from_base64(value).value_or("") : "";
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos || !is_utf8(pair)) {
    return denied(
        "Authorization must be Bearer with a token, or Basic with an authid and a ticket");
  }
  return messages_for("ticket", pair.substr(0, colon), pair.substr(colon + 1));
}

}  // namespace spillway::bridge
