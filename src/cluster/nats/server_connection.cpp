#include "cluster/nats/server_connection.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/log.hpp"

namespace spillway::cluster::nats {
namespace {

constexpr int kBytesPerTurn = 256 << 10;

}  // namespace

// Passes a subscription's messages to the IoQueue. It belongs to nats.c's single delivery thread,
// which keeps messages in order across subscriptions.
struct ServerConnection::Route {
  std::shared_ptr<IoQueue> io_queue;
  SubscriptionNumber number;

  static void deliver(natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
    const auto& route = *static_cast<Route*>(closure);
    route.io_queue->push_event(Delivery{route.number, {message, natsMsg_Destroy}});
  }
  static void end(void* closure) { delete static_cast<Route*>(closure); }
};

void ServerConnection::configure(natsOptions* options) {
  natsOptions_SetName(options, (config_.client_name + (tunnel_ ? tunnel_->secret() : "")).c_str());
  natsOptions_SetTimeout(options, config_.timeout.count());
  natsOptions_SetAllowReconnect(options, false);
  natsOptions_SetIgnoreDiscoveredServers(options, true);
  natsOptions_SetPingInterval(options, 0);
  natsOptions_SetSendAsap(options, true);
  natsOptions_SetIOBufSize(options, kBytesPerTurn);
  natsOptions_UseGlobalMessageDelivery(options, true);
  const auto attach = [](void** data, void* loop, natsConnection*, natsSock socket) {
    *data = loop;
    const auto& own =
        static_cast<ServerConnection*>(loop)->socket_.emplace(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    return own.get() < 0 ? NATS_SYS_ERROR : NATS_OK;
  };
  const auto want_write = [](void* data, bool wanted) {
    static_cast<ServerConnection*>(data)->unwritten_ = wanted;
    return NATS_OK;
  };
  natsOptions_SetEventLoop(
      options, this, attach, [](void*, bool) { return NATS_OK; }, want_write,
      [](void*) { return NATS_OK; });
}

std::optional<ServerConnection::ConnectError> ServerConnection::open() {
  deadline_ = std::chrono::steady_clock::now() + config_.timeout;
  if (config_.settings.handshake_first) return open_tunnel();
  const auto options = options_for(config_.endpoint, config_.settings);
  if (!options) return ConnectError{{ClusterError::Kind::refused, options.error().message}};
  const natsStatus status = log_in(options->get());
  if (status == NATS_OK) return {};
  // nats.c also returns this for a server that offers TLS without requiring it.
  if (status == NATS_SECURE_CONNECTION_WANTED) return open_tunnel();
  return explain(status);
}

std::optional<ServerConnection::ConnectError> ServerConnection::open_tunnel() {
  TlsTunnel& tunnel = tunnel_.emplace(config_.endpoint, config_.settings);
  if (auto error = tunnel.open(deadline_)) return ConnectError{std::move(*error)};
  const auto options = options_for_tunnel(config_.endpoint, config_.settings, tunnel.port());
  if (!options) return ConnectError{{ClusterError::Kind::refused, options.error().message}};
  const natsStatus status = log_in(options->get());
  if (status == NATS_OK) return {};
  return explain(status);
}

natsStatus ServerConnection::log_in(natsOptions* options) {
  configure(options);
  return natsConnection_Connect(&connection_, options);
}

std::optional<std::string> ServerConnection::server_version() const {
  NatsSocket probe(config_.endpoint, config_.settings);
  if (!tunnel_ && probe.open(deadline_)) return std::nullopt;
  const Value version = (tunnel_ ? tunnel_->server_info() : probe.info()).value("version", Value());
  return version.is_string() ? version.get<std::string>() : "";
}

ServerConnection::ConnectError ServerConnection::explain(natsStatus status) const {
  const bool in_time = std::chrono::steady_clock::now() < deadline_;
  const std::string text = last_failure(status);
  const auto says = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  const auto refusal = [&](std::string_view what) {
    return ConnectError{{ClusterError::Kind::refused,
                         fmt::format("NATS at {} {}: {}", config_.endpoint.url, what, text)}};
  };
  if (status == NATS_CONNECTION_AUTH_FAILED) return refusal("refuses the credentials");
  if (status == NATS_SSL_ERROR && says("cert=")) return refusal("has an untrusted certificate");
  if (status == NATS_SSL_ERROR && says("alert")) return refusal("refuses the TLS handshake");
  const char* silence = config_.endpoint.secure && !tunnel_
                            ? "no answer; if it begins with TLS, set cluster.handshake_first"
                            : "no answer";
  const std::string cause = !in_time ? silence : status == NATS_NO_SERVER ? "no connection" : text;
  return {{ClusterError::Kind::unreachable,
           fmt::format("cannot reach NATS at {}: {}", config_.endpoint.url, cause)},
          in_time && config_.endpoint.secure && (says("Expected 'PONG'") || says("SSL_write"))};
}

std::size_t ServerConnection::max_payload() const {
  return static_cast<std::size_t>(natsConnection_GetMaxPayload(connection_));
}

std::string ServerConnection::serve() {
  max_payload_ = max_payload();
  io_queue_->connected(max_payload_);
  for (write(); is_open(); write()) {
    std::array<pollfd, 2> watched{
        {{socket_->get(), static_cast<short>(unwritten_ ? POLLIN | POLLOUT : POLLIN), 0},
         {unwritten_ || finished_ ? -1 : io_queue_->wake_fd(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if ((watched[0].revents & ~POLLOUT) != 0) read();
  }
  const char* text = nullptr;
  const natsStatus status = natsConnection_GetLastError(connection_, &text);
  const bool from_server = status == NATS_ERR || status == NATS_CONNECTION_AUTH_FAILED;
  return from_server ? "it said " + quote(text) : "the connection was closed";
}

// nats.c buffers without a limit, so it gets more commands only when its buffer is written.
void ServerConnection::write() {
  if (!unwritten_ && !finished_) {
    const bool finishing = finishing_;
    const std::vector<Command> commands = io_queue_->take_commands(kBytesPerTurn);
    for (const Command& command : commands) execute(command);
    if (finishing && commands.empty()) {
      finished_ = true;
      ::shutdown(socket_->get(), SHUT_WR);  // the server reads to the end, and then closes its side
      return;
    }
    if (ping_due_.exchange(false)) publish({.subject = config_.ping_subject});
    if (finishing_) io_queue_->wake();
  }
  if (unwritten_) natsConnection_ProcessWriteEvent(connection_);
}

void ServerConnection::read() {
  natsConnection_ProcessReadEvent(connection_);
  received_ = true;
  // An account's own limit comes in a second INFO, after the login.
  if (const std::size_t limit = max_payload(); limit != max_payload_ && is_open()) {
    max_payload_ = limit;
    io_queue_->push_event(Connected{limit});
  }
  const char* text = nullptr;
  if (natsConnection_GetLastError(connection_, &text) == NATS_NOT_PERMITTED &&
      last_denial_ != text) {
    last_denial_ = text;
    io_queue_->push_event(Denied{last_denial_});
  }
}

void ServerConnection::execute(const Command& command) {
  if (command.kind == Command::Kind::publish) {
    publish(command);
  } else if (command.kind == Command::Kind::subscribe) {
    subscribe(command);
  } else if (const auto ended = subscriptions_.extract(command.subscription)) {
    natsSubscription_Destroy(ended.mapped());
  }
}

void ServerConnection::publish(const Command& command) {
  const char* subject = command.subject.c_str();
  const char* reply = command.reply.empty() ? nullptr : command.reply.c_str();
  const int size = static_cast<int>(command.data.size());
  natsStatus status = NATS_OK;
  if (!command.headers.empty()) {
    natsMsg* message = nullptr;
    status = natsMsg_Create(&message, subject, reply, command.data.data(), size);
    for (const auto& [name, value] : command.headers) {
      if (status == NATS_OK) status = natsMsgHeader_Set(message, name.c_str(), value.c_str());
    }
    if (status == NATS_OK) status = natsConnection_PublishMsg(connection_, message);
    natsMsg_Destroy(message);
  } else if (reply != nullptr) {
    status = natsConnection_PublishRequest(connection_, subject, reply, command.data.data(), size);
  } else {
    status = natsConnection_Publish(connection_, subject, command.data.data(), size);
  }
  if (status != NATS_OK && is_open()) {
    spdlog::error("cannot send to {} on NATS: {}", quote(command.subject), last_failure(status));
  }
}

void ServerConnection::subscribe(const Command& command) {
  auto route = std::make_unique<Route>(Route{io_queue_, command.subscription});
  natsSubscription* subscription = nullptr;
  const natsStatus status = natsConnection_Subscribe(
      &subscription, connection_, command.subject.c_str(), Route::deliver, route.get());
  if (status != NATS_OK) {
    if (is_open()) {
      spdlog::error("cannot subscribe to {} on NATS: {}", quote(command.subject),
                    last_failure(status));
    }
    return;
  }
  natsSubscription_SetPendingLimits(subscription, -1, -1);  // IoQueue has the limit
  natsSubscription_SetOnCompleteCB(subscription, Route::end, route.release());
  subscriptions_[command.subscription] = subscription;
}

void ServerConnection::close() {
  if (connection_ != nullptr) {
    // On an open socket, nats.c would wait for the server to confirm the unwritten data.
    force_close();
    while (is_open()) natsConnection_ProcessReadEvent(connection_);
    for (const auto& entry : subscriptions_) natsSubscription_Destroy(entry.second);
    natsConnection_Destroy(connection_);
  }
  tunnel_.reset();
  nats_ReleaseThreadMemory();
}

void ServerConnection::ping() {
  ping_due_ = true;
  io_queue_->wake();
}

void ServerConnection::finish() {
  finishing_ = true;
  io_queue_->wake();
}

void ServerConnection::force_close() { ::shutdown(socket_->get(), SHUT_RDWR); }

}  // namespace spillway::cluster::nats
