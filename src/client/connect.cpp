#include "client/connect.hpp"

#include <algorithm>
#include <utility>

#include "client/errors.hpp"
#include "client/login.hpp"
#include "client/session.hpp"
#include "policy/slow_client_policy.hpp"
#include "transports/dial.hpp"
#include "wamp/messages/options.hpp"

namespace spillway {
namespace {

using wamp::role_with;

// The roles announced in HELLO. Features that have no field in the public API are used through
// `extra` and details().
Value roles() {
  return {{"caller", role_with({"call_canceling", "call_timeout", "caller_identification",
                                "progressive_call_results"})},
          {"callee", role_with({"call_canceling", "caller_identification",
                                "pattern_based_registration", "progressive_call_results",
                                "registration_revocation", "shared_registration"})},
          {"publisher", role_with({"publisher_exclusion", "publisher_identification",
                                   "subscriber_blackwhite_listing"})},
          {"subscriber", role_with({"pattern_based_subscription", "publisher_identification",
                                    "subscription_revocation"})}};
}

// Returns null for a URL without TLS.
std::shared_ptr<const transports::TlsContext> tls_for(const transports::Url& url,
                                                      const TlsOptions& tls) {
  if (!is_secure(url.scheme)) {
    if (tls.ca.empty() && tls.certificate.empty() && tls.key.empty()) return nullptr;
    throw Error(client::kInvalidArgument, "TLS options need a wss:// or tls:// URL");
  }
  const auto context = transports::TlsContext::for_client(
      {.certificate = tls.certificate, .key = tls.key, .ca = tls.ca});
  if (!context) throw Error(client::kInvalidArgument, context.error().message);
  return *context;
}

Value hello_details(const ClientOptions& options, bool send_policy) {
  Value details{{"agent", "spillway"}, {"roles", roles()}};
  if (!options.authid.empty()) details["authid"] = options.authid;
  if (!options.authrole.empty()) details["authrole"] = options.authrole;
  if (send_policy) client::add_login_details(options, details);
  if (send_policy && options.slow_client) {
    details["authextra"]["slow_client"] = policy::to_value(*options.slow_client);
  }
  return details;
}

// Bounded, so that adding it to the time cannot overflow.
Duration ping_after_in(const ClientOptions& options) {
  constexpr std::chrono::milliseconds kLongest = std::chrono::days{365};
  return options.reconnect ? std::min(options.reconnect->ping_after, kLongest) : Duration::zero();
}

client::Dial dial_for(std::string_view url, const ClientOptions& options) {
  const auto address = transports::parse_url(url);
  if (!address) throw Error(client::kInvalidArgument, address.error().message);
  return [address = *address, files = options.tls, serializer = options.serializer,
          timeout = options.timeout, ping_after = ping_after_in(options)] {
    const auto tls = tls_for(address, files);  // each time, as a certificate may have been renewed
    auto channel = transports::dial(address, serializer, client::deadline_after(timeout), tls.get(),
                                    ping_after);
    if (!channel) throw Error(client::kNetworkFailure, channel.error().message);
    return std::move(*channel);
  };
}

}  // namespace

Client client::connect(std::unique_ptr<transports::ClientChannel> channel, ClientOptions options,
                       bool send_policy) {
  Value details = hello_details(options, send_policy);
  auto session = std::make_shared<Client::Impl>(std::move(channel), std::move(options));
  session->join(std::move(details));
  return Client(std::move(session));
}

Client client::connect(const Dial& dial, ClientOptions options) {
  if (!options.reconnect) return connect(dial(), std::move(options), /*send_policy=*/true);
  auto reconnector = std::make_unique<Reconnector>(dial, *options.reconnect,
                                                   hello_details(options, /*send_policy=*/true));
  Value details = reconnector->hello();
  auto session = std::make_shared<Client::Impl>(dial(), std::move(options), std::move(reconnector));
  session->join(std::move(details));
  return Client(std::move(session));
}

Client client::connect_once(std::string_view url, ClientOptions options) {
  const Dial dial = dial_for(url, options);
  options.reconnect.reset();
  return connect(dial, std::move(options));
}

Client Client::connect(std::string_view url, ClientOptions options) {
  const client::Dial dial = dial_for(url, options);
  return client::connect(dial, std::move(options));
}

}  // namespace spillway
