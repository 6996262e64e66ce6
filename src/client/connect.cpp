#include "client/connect.hpp"

#include <utility>

#include "client/errors.hpp"
#include "client/session.hpp"
#include "policy/slow_client_policy.hpp"
#include "transports/dial.hpp"

namespace spillway {

Client client::connect(std::unique_ptr<transports::Channel> channel, ClientOptions options,
                       bool send_policy) {
  Value details;
  details["agent"] = "spillway";
  Value& roles = details["roles"];
  roles["caller"] = Value::object();
  roles["callee"] = Value::object();
  roles["publisher"]["features"]["publisher_exclusion"] = true;
  roles["subscriber"]["features"]["pattern_based_subscription"] = true;
  if (!options.authid.empty()) details["authid"] = options.authid;
  if (!options.authrole.empty()) details["authrole"] = options.authrole;
  if (send_policy && options.slow_client) {
    details["authextra"]["slow_client"] = policy::to_value(*options.slow_client);
  }
  auto session = std::make_shared<Client::Impl>(std::move(channel), std::move(options));
  session->join(std::move(details));
  return Client(std::move(session));
}

Client Client::connect(std::string_view url, ClientOptions options) {
  const auto address = transports::parse_url(url);
  if (!address) throw Error(client::kInvalidArgument, address.error().message);
  auto channel =
      transports::dial(*address, options.serializer, client::deadline_after(options.timeout));
  if (!channel) throw Error(client::kNetworkFailure, channel.error().message);
  return client::connect(std::move(*channel), std::move(options), /*send_policy=*/true);
}

}  // namespace spillway
