#include "cluster/nats/nats_socket.hpp"

#include <openssl/ssl.h>

#include <cerrno>

#include "base/log.hpp"
#include "transports/tls/tls_context.hpp"

namespace spillway::cluster::nats {
namespace {

constexpr std::size_t kMaxInfo = 32 << 10;  // as in nats.c

}  // namespace

std::optional<ClusterError> NatsSocket::open(Instant deadline) {
  socket_ = transports::BlockingStream(deadline);
  if (const auto failure =
          socket_.connect({transports::Scheme::tcp, endpoint_.host, endpoint_.port, {}})) {
    return unreachable(failure->message);
  }
  if (settings_.handshake_first) {
    if (auto error = start_tls()) return error;
    return read_info();
  }
  if (auto error = read_info()) return error;
  const auto says = [this](const char* key) { return info_.value(key, Value()) == true; };
  if (!endpoint_.secure && !says("tls_required")) return {};
  if (!says("tls_required") && !says("tls_available")) return refusal("does not offer TLS");
  return start_tls();
}

std::optional<ClusterError> NatsSocket::read_info() {
  std::string& received = socket_.received();
  while (received.find('\n') == std::string::npos && received.size() < kMaxInfo) {
    if (const auto io = socket_.receive(); io.ended()) return explain(io);
  }
  const std::string line = received.substr(0, received.find('\n'));
  received.erase(0, line.size() + 1);
  constexpr std::string_view kVerb = "INFO ";
  if (line.starts_with(kVerb)) info_ = Value::parse(line.substr(kVerb.size()), nullptr, false);
  if (!info_.is_object()) return unreachable("it does not begin with NATS's INFO");
  return {};
}

std::optional<ClusterError> NatsSocket::start_tls() {
  const auto context = transports::TlsContext::for_client(
      {.certificate = settings_.certificate, .key = settings_.key, .ca = settings_.ca});
  if (!context)
    return refusal("cannot be reached with these TLS files: " + context.error().message);
  // OpenSSL's defaults, so that this reaches every server that nats.c does.
  SSL_CTX_set_cipher_list((*context)->native(), OSSL_default_cipher_list());
  SSL_CTX_clear_mode((*context)->native(), SSL_MODE_NO_AUTO_CHAIN);
  if (const auto io = socket_.start_tls(**context, endpoint_.host); io.ended()) return explain(io);
  return {};
}

ClusterError NatsSocket::explain(const transports::IoResult& end) const {
  using transports::TlsFault;
  if (end.tls_fault == TlsFault::untrusted_certificate) {
    return refusal(fmt::format("has an untrusted certificate: {}", end.tls_failure));
  }
  if (end.tls_fault == TlsFault::not_tls && settings_.handshake_first) {
    return refusal("does not begin with TLS, as cluster.handshake_first says");
  }
  if (end.tls_fault == TlsFault::alert_received) {
    return refusal(fmt::format("refuses the TLS handshake: {}", end.tls_failure));
  }
  return unreachable(end.error == ETIMEDOUT ? "no answer" : "the connection was closed");
}

ClusterError NatsSocket::unreachable(std::string_view cause) const {
  return {ClusterError::Kind::unreachable,
          fmt::format("cannot reach NATS at {}: {}", endpoint_.url, cause)};
}

ClusterError NatsSocket::refusal(std::string_view what) const {
  return {ClusterError::Kind::refused, fmt::format("NATS at {} {}", endpoint_.url, what)};
}

}  // namespace spillway::cluster::nats
