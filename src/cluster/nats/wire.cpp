#include "cluster/nats/wire.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "policy/log.hpp"

namespace spillway::cluster::nats {
namespace {

constexpr int kBytesPerTurn = 256 << 10;

}  // namespace

// Where a subscription's messages go. It belongs to nats.c's one delivery thread, which keeps the
// order across subscriptions.
struct Wire::Route {
  std::shared_ptr<Mailbox> mailbox;
  SubscriptionNumber number;

  static void deliver(natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
    const auto& route = *static_cast<Route*>(closure);
    route.mailbox->tell(Delivery{route.number, {message, natsMsg_Destroy}});
  }
  static void end(void* closure) { delete static_cast<Route*>(closure); }
};

void Wire::configure(natsOptions* options) {
  natsOptions_SetName(options, plan_.client_name.c_str());
  natsOptions_SetTimeout(options, plan_.timeout.count());
  natsOptions_SetAllowReconnect(options, false);
  natsOptions_SetIgnoreDiscoveredServers(options, true);
  natsOptions_SetPingInterval(options, 0);
  natsOptions_SetSendAsap(options, true);
  natsOptions_SetIOBufSize(options, kBytesPerTurn);
  natsOptions_UseGlobalMessageDelivery(options, true);
  const auto attach = [](void** data, void* loop, natsConnection*, natsSock socket) {
    *data = loop;
    const auto& own =
        static_cast<Wire*>(loop)->socket_.emplace(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    return own.get() < 0 ? NATS_SYS_ERROR : NATS_OK;
  };
  const auto want_write = [](void* data, bool wanted) {
    static_cast<Wire*>(data)->unwritten_ = wanted;
    return NATS_OK;
  };
  natsOptions_SetEventLoop(
      options, this, attach, [](void*, bool) { return NATS_OK; }, want_write,
      [](void*) { return NATS_OK; });
}

std::optional<Wire::Setback> Wire::open() {
  auto options = options_for(plan_.endpoint, plan_.settings);
  if (!options) return Setback{{Trouble::Kind::refused, options.error().message}};
  configure(options->get());
  const Instant deadline = std::chrono::steady_clock::now() + plan_.timeout;
  const natsStatus status = natsConnection_Connect(&connection_, options->get());
  if (status == NATS_OK) return {};
  return explain(status, std::chrono::steady_clock::now() < deadline);
}

Wire::Setback Wire::explain(natsStatus status, bool in_time) const {
  const std::string text = last_failure(status);
  const auto says = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  const auto refusal = [&](std::string_view what) {
    return Setback{
        {Trouble::Kind::refused, fmt::format("NATS at {} {}: {}", plan_.endpoint.url, what, text)}};
  };
  if (status == NATS_CONNECTION_AUTH_FAILED) return refusal("refuses the credentials");
  if (status == NATS_SECURE_CONNECTION_WANTED) return refusal("does not offer TLS");
  if (status == NATS_SSL_ERROR && says("cert=")) return refusal("has an untrusted certificate");
  if (status == NATS_SSL_ERROR && says("alert")) return refusal("refuses the TLS handshake");
  const std::string cause = !in_time                   ? "no answer"
                            : status == NATS_NO_SERVER ? "no connection"
                                                       : text;
  return {{Trouble::Kind::unreachable,
           fmt::format("cannot reach NATS at {}: {}", plan_.endpoint.url, cause)},
          in_time && plan_.endpoint.secure && (says("Expected 'PONG'") || says("SSL_write"))};
}

std::string Wire::serve() {
  mailbox_->connected(static_cast<std::size_t>(natsConnection_GetMaxPayload(connection_)));
  for (write(); is_open(); write()) {
    std::array<pollfd, 2> watched{
        {{socket_->get(), static_cast<short>(unwritten_ ? POLLIN | POLLOUT : POLLIN), 0},
         {unwritten_ || finished_ ? -1 : mailbox_->doorbell(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if ((watched[0].revents & ~POLLOUT) != 0) read();
  }
  const char* text = nullptr;
  const natsStatus status = natsConnection_GetLastError(connection_, &text);
  const bool from_server = status == NATS_ERR || status == NATS_CONNECTION_AUTH_FAILED;
  return from_server ? "it said " + quote(text) : "the connection was closed";
}

// nats.c buffers without a limit, so it gets more only when it has written the rest.
void Wire::write() {
  if (!unwritten_ && !finished_) {
    const bool finishing = finishing_;
    const std::vector<Order> orders = mailbox_->take_orders(kBytesPerTurn);
    for (const Order& order : orders) carry_out(order);
    if (finishing && orders.empty()) {
      finished_ = true;
      ::shutdown(socket_->get(), SHUT_WR);  // the server reads to the end, and then closes its side
      return;
    }
    if (ping_due_.exchange(false)) publish({.subject = plan_.echo});
    if (finishing_) mailbox_->ring();
  }
  if (unwritten_) natsConnection_ProcessWriteEvent(connection_);
}

void Wire::read() {
  natsConnection_ProcessReadEvent(connection_);
  heard_ = true;
  const char* text = nullptr;
  if (natsConnection_GetLastError(connection_, &text) == NATS_NOT_PERMITTED &&
      last_denial_ != text) {
    last_denial_ = text;
    mailbox_->tell(Denied{last_denial_});
  }
}

void Wire::carry_out(const Order& order) {
  if (order.kind == Order::Kind::publish) {
    publish(order);
  } else if (order.kind == Order::Kind::subscribe) {
    subscribe(order);
  } else if (const auto ended = subscriptions_.extract(order.subscription)) {
    natsSubscription_Destroy(ended.mapped());
  }
}

void Wire::publish(const Order& order) {
  const char* subject = order.subject.c_str();
  const char* reply = order.reply.empty() ? nullptr : order.reply.c_str();
  const int size = static_cast<int>(order.data.size());
  natsStatus status = NATS_OK;
  if (!order.headers.empty()) {
    natsMsg* message = nullptr;
    status = natsMsg_Create(&message, subject, reply, order.data.data(), size);
    for (const auto& [name, value] : order.headers) {
      if (status == NATS_OK) status = natsMsgHeader_Set(message, name.c_str(), value.c_str());
    }
    if (status == NATS_OK) status = natsConnection_PublishMsg(connection_, message);
    natsMsg_Destroy(message);
  } else if (reply != nullptr) {
    status = natsConnection_PublishRequest(connection_, subject, reply, order.data.data(), size);
  } else {
    status = natsConnection_Publish(connection_, subject, order.data.data(), size);
  }
  if (status != NATS_OK && is_open()) {
    spdlog::error("cannot send to {} on NATS: {}", quote(order.subject), last_failure(status));
  }
}

void Wire::subscribe(const Order& order) {
  auto route = std::make_unique<Route>(Route{mailbox_, order.subscription});
  natsSubscription* subscription = nullptr;
  const natsStatus status = natsConnection_Subscribe(
      &subscription, connection_, order.subject.c_str(), Route::deliver, route.get());
  if (status != NATS_OK) {
    if (is_open()) {
      spdlog::error("cannot subscribe to {} on NATS: {}", quote(order.subject),
                    last_failure(status));
    }
    return;
  }
  natsSubscription_SetPendingLimits(subscription, -1, -1);  // the mailbox has the limit
  natsSubscription_SetOnCompleteCB(subscription, Route::end, route.release());
  subscriptions_[order.subscription] = subscription;
}

void Wire::close() {
  if (connection_ != nullptr) {
    // Left open, nats.c would wait for the server to confirm what is unwritten.
    cut();
    while (is_open()) natsConnection_ProcessReadEvent(connection_);
    for (const auto& entry : subscriptions_) natsSubscription_Destroy(entry.second);
    natsConnection_Destroy(connection_);
  }
  nats_ReleaseThreadMemory();
}

void Wire::ping() {
  ping_due_ = true;
  mailbox_->ring();
}

void Wire::finish() {
  finishing_ = true;
  mailbox_->ring();
}

void Wire::cut() { ::shutdown(socket_->get(), SHUT_RDWR); }

}  // namespace spillway::cluster::nats
