#include "bridge/request_rules.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "realm/wamp_error.hpp"
#include "transports/url.hpp"

namespace spillway::bridge {
namespace {

constexpr std::string_view kJsonType = "application/json";

std::optional<Refusal> check_content_type(const transports::RequestHead& head) {
  // A page can send a body without a type, or with a form's, and its browser asks nobody first.
  if (head.content_type == kJsonType || (head.content_type.empty() && !head.origin)) return {};
  std::string type = transports::lower_case(head.content_type);
  std::erase_if(type, [](char c) { return c == ' ' || c == '\t' || c == '"'; });
  if (type.substr(0, type.find(';')) != kJsonType) {
    return bad_request("Content-Type must be application/json, and is " + quote(head.content_type));
  }
  constexpr std::string_view kCharset = ";charset=";
  const std::size_t at = type.find(kCharset);
  if (at == std::string::npos) return {};
  const std::string rest = type.substr(at + kCharset.size());
  const std::string charset = rest.substr(0, rest.find(';'));
  if (charset == "utf-8" || charset == "utf8") return {};
  return bad_request("the charset must be UTF-8, and is " + quote(charset));
}

}  // namespace

std::optional<Refusal> check_head(const transports::RequestHead& head,
                                  const transports::OriginRule& origins) {
  if (head.origin && !origins.allows(*head.origin, head.host)) {
    return Refusal{Status::forbidden, std::string(realm::error::kNotAuthorized),
                   "pages from " + quote(*head.origin) +
                       " may not use the bridge: to allow them, add that to `origins` of the "
                       "[[listener]]"};
  }
  if (head.method == "OPTIONS") return {};
  if (head.method != "POST" && head.method != "PUT") {
    return Refusal{Status::method_not_allowed, std::string(realm::error::kInvalidArgument),
                   "the method must be POST or PUT, and is " + quote(head.method)};
  }
  if (!head.content_encoding.empty() && head.content_encoding != "identity") {
    return bad_request("the body must have no Content-Encoding");
  }
  if (const auto& key = head.idempotency_key;
      key && (key->empty() || key->size() > kMaxIdempotencyKeySize)) {
    return bad_request(
        fmt::format("Idempotency-Key must have 1 to {} bytes", kMaxIdempotencyKeySize));
  }
  return check_content_type(head);
}

Refusal refusal_for(const transports::RequestReader::Fault& fault) {
  using Kind = transports::RequestReader::Fault::Kind;
  if (fault.kind == Kind::malformed) return bad_request(fault.cause);
  return {fault.kind == Kind::head_too_large ? Status::head_too_large : Status::too_large,
          std::string(realm::error::kPayloadSizeExceeded), fault.cause};
}

}  // namespace spillway::bridge
