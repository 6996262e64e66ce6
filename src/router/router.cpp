#include <spillway/router.hpp>
#include <stdexcept>

#include "client/connect.hpp"
#include "policy/slow_client_policy.hpp"
#include "router/server.hpp"

namespace spillway {

class Router::Impl : public router::Server {
 public:
  Impl(config::Config config, RouterOptions options)
      : Server(std::move(config), options), source_(std::move(options)) {}

  std::vector<std::string> reload_from(std::optional<std::string> text) {
    const std::scoped_lock lock(source_mutex_);
    RouterOptions source = source_;
    if (text) {
      source.config = std::move(*text);
      source.config_file.clear();
    }
    auto keys = reload(config::load_config(source, config::reread_text_file));
    if (!keys) throw std::runtime_error(keys.error().message);
    source_ = std::move(source);
    return std::move(*keys);
  }

 private:
  std::mutex source_mutex_;
  RouterOptions source_;  // where the next reload finds the configuration
};

Router::Router(RouterOptions options) {
  auto config = config::load_config(options);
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

std::vector<std::string> Router::reload() {
  if (!impl_) throw std::runtime_error("the router has stopped");
  return impl_->reload_from(std::nullopt);
}

std::vector<std::string> Router::reload(std::string config) {
  if (!impl_) throw std::runtime_error("the router has stopped");
  return impl_->reload_from(std::move(config));
}

ShutdownReport Router::shutdown() { return impl_ ? impl_->shutdown() : ShutdownReport{}; }

}  // namespace spillway
