#include <spillway/router.hpp>
#include <stdexcept>

#include "client/connect.hpp"
#include "policy/slow_client_policy.hpp"
#include "router/server.hpp"

namespace spillway {

class Router::Impl : public router::Server {
  using Server::Server;
};

Router::Router(RouterOptions options) {
  auto config = router::load_config(options);
  if (!config) throw std::runtime_error(config.error().message);
  impl_ = std::make_unique<Impl>(std::move(*config), std::move(options));
}

Router::Router(Router&&) noexcept = default;
Router& Router::operator=(Router&&) noexcept = default;
Router::~Router() = default;

Client Router::connect(ClientOptions options) {
  if (const auto failure = policy::check(options.slow_client.value_or(SlowClientPolicy{}))) {
    throw Error(std::string(realm::error::kInvalidArgument), failure->message);
  }
  auto channel = impl_ ? impl_->connect(options) : nullptr;
  if (!channel) throw Error(std::string(realm::reason::kSystemShutdown), "the router has stopped");
  return client::connect(std::move(channel), std::move(options), /*send_policy=*/false);
}

std::vector<std::string> Router::urls() const {
  return impl_ ? impl_->urls() : std::vector<std::string>{};
}

ShutdownReport Router::shutdown() { return impl_ ? impl_->shutdown() : ShutdownReport{}; }

}  // namespace spillway
