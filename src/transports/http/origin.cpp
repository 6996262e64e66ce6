#include "transports/http/origin.hpp"

#include <algorithm>
#include <cctype>

#include "base/log.hpp"
#include "transports/url.hpp"

namespace spillway::transports {
namespace {

constexpr std::string_view kAfterScheme = "://";

struct Site {
  std::string_view scheme;
  std::string_view host;  // an IPv6 address keeps its brackets
  std::string_view port;  // empty for the scheme's default port
};

Site split_authority(std::string_view authority) {
  const std::size_t colon = authority.rfind(':');
  if (colon == std::string_view::npos || authority.ends_with(']')) return {.host = authority};
  return {.host = authority.substr(0, colon), .port = authority.substr(colon + 1)};
}

// An opaque origin, such as "null", has no scheme and no host.
Site split_origin(std::string_view origin) {
  const std::size_t end = origin.find(kAfterScheme);
  if (end == std::string_view::npos) return {};
  Site site = split_authority(origin.substr(end + kAfterScheme.size()));
  site.scheme = origin.substr(0, end);
  if (site.port == (site.scheme == "https" ? "443" : "80")) site.port = {};
  return site;
}

Expected<Url> as_url(std::string_view host, std::string_view port = {}) {
  return parse_url(fmt::format("tcp://{}:{}", host, port.empty() ? "0" : port));
}

bool is_this_machine(std::string_view host) {
  const Expected<Url> url = as_url(host);
  return url && (is_local(*url) || url->host.ends_with(".localhost"));
}

bool origin_matches(std::string_view pattern, std::string_view origin) {
  if (pattern == "*" || pattern == origin) return true;
  const Site wanted = split_origin(pattern);
  const Site site = split_origin(origin);
  const bool host_fits = wanted.host.starts_with("*.") ? site.host.ends_with(wanted.host.substr(1))
                                                       : site.host == wanted.host;
  return !site.scheme.empty() && site.scheme == wanted.scheme && host_fits &&
         (wanted.port == "*" || wanted.port == site.port);
}

bool is_scheme(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.';
  });
}

}  // namespace

Expected<std::string> parse_origin_pattern(std::string_view text) {
  std::string pattern = lower_case(text);
  if (pattern == "*" || pattern == "null" || pattern == "file://") return pattern;
  if (pattern.ends_with('/')) pattern.pop_back();
  const auto [scheme, host, port] = split_origin(pattern);
  if (!is_scheme(scheme) || scheme == "ws" || scheme == "wss" ||
      !as_url(host.substr(host.starts_with("*.") ? 2 : 0), port == "*" ? "" : port)) {
    return Failure{quote(text) + " is not the origin of a page: expected one such as " +
                   R"("https://example.com", "https://*.example.com" or "http://localhost:*")"};
  }
  return fmt::format("{}://{}{}{}", scheme, host, port.empty() ? "" : ":", port);
}

bool OriginRule::allows(std::string_view origin, std::string_view host) const {
  const std::string page = lower_case(origin);
  if (patterns != nullptr) {
    return std::ranges::any_of(
        *patterns, [&](const std::string& pattern) { return origin_matches(pattern, page); });
  }
  const std::string_view page_host = split_origin(page).host;
  if (page_host.empty()) return false;
  return is_this_machine(page_host) ||
         (trusts_own_host && page_host == split_authority(lower_case(host)).host);
}

}  // namespace spillway::transports
