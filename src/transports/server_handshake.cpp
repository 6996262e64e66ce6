#include "transports/server_handshake.hpp"

#include "base/log.hpp"
#include "transports/proxy/proxy_header.hpp"
#include "transports/socket_transport.hpp"
#include "wamp/codec/encoder.hpp"

namespace spillway::transports {
namespace {

constexpr std::chrono::seconds kTimeoutWhenFull{1};
constexpr std::chrono::seconds kHttpResponseTimeout{30};

// The target of the request that `received` begins with, if that is for the bridge.
std::optional<std::string_view> bridge_target_in(std::string_view received) {
  const std::string_view line = received.substr(0, received.find_first_of("\r\n"));
  const std::string_view method = line.substr(0, line.find(' '));
  const std::string_view rest = line.substr(std::min(method.size() + 1, line.size()));
  const std::string_view target = rest.substr(0, rest.find(' '));
  return is_for_bridge(method, target) ? std::optional(target) : std::nullopt;
}

}  // namespace

using Kind = ParsedFrame::Kind;

ServerHandshake::ServerHandshake(const Context& context, ByteStream stream, std::string address)
    : ServerHandshake(
          context,
          ConnectionSlot::take(context.group.connections, context.group.limits.max_connections),
          std::move(stream), std::move(address)) {}

ServerHandshake::ServerHandshake(const Context& context, HttpSocket& socket)
    : ServerHandshake(context, std::move(socket.slot), std::move(socket.stream),
                      socket.socket_address) {
  info_.address = socket.address;
  is_proxy_ = socket.is_proxy;
  is_kept_alive_ = true;
}

ServerHandshake::ServerHandshake(const Context& context, ConnectionSlot slot, ByteStream stream,
                                 std::string address)
    : context_(context),
      slot_(std::move(slot)),
      info_{.transport = is_websocket() ? "websocket" : "rawsocket", .address = address},
      socket_address_(std::move(address)),
      memory_(context.group.memory, [this] { evict(context_.group.memory.budget.refusal()); }),
      stream_(std::move(stream)),
      deadline_(context.group.loop.timers(), [this] { on_timeout(); }) {}

void ServerHandshake::start() {
  if (!slot_ && !(context_.owner.serves_routes() && context_.owner.keep_without_slot(*this))) {
    return refuse_as_full();
  }
  if (const std::optional<Endpoint> peer = Endpoint::parse(socket_address_)) {
    is_proxy_ = is_in(context_.settings.trusted_proxies, peer->address);
    awaits_proxy_header_ = is_proxy_ && context_.settings.proxy_protocol;
    if (!count_for_address()) return;
  }
  await_request();
}

void ServerHandshake::resume(std::span<char> input) {
  await_request();
  if (!input.empty()) handle_handshake(input);
}

void ServerHandshake::await_request() {
  deadline_.start(slot_ ? limits().hello_timeout : kTimeoutWhenFull);
  watch_.emplace(context_.group.loop, stream_.descriptor(), static_cast<Observer&>(*this));
  watch_->async_wait(Readiness::readable);
}

void ServerHandshake::announce_restart() {
  if (!connection_ || linger_ || responding_) return;
  connection_->add_close(CloseCode::restart, {});
  connection_->writer().flush(connection_->stream());
}

void ServerHandshake::on_ready(Readiness /*readiness*/) {
  if (responding_) return send_response();
  if (connection_) {
    flush();
    if (connection_->output_over_limit()) return;
  }
  if (awaits_proxy_header_) return read_proxy_header();
  if (is_secure() && !stream().has_tls()) return queue_for_tls();
  read();
}

// Takes no byte past the header, since TLS reads the socket itself.
void ServerHandshake::read_proxy_header() {
  const std::span<char> buffer = context_.group.loop.read_buffer().first(kMaxProxyHeaderSize);
  const IoResult io = stream_.peek(buffer);
  if (io.ended()) return on_left(io);
  watch_->async_wait(Readiness::readable);
  if (io.blocked()) return;

  const std::size_t earlier = request_.size();
  const ProxyHeader header = parse_proxy_header(request_.append(buffer.data(), io.bytes));
  if (header.status == ProxyHeader::Status::invalid) {
    return refuse_with_status(HttpError::bad_request, std::string(header.cause));
  }
  awaits_proxy_header_ = header.status == ProxyHeader::Status::incomplete;
  stream_.discard(buffer.first(awaits_proxy_header_ ? io.bytes : header.size - earlier));
  if (awaits_proxy_header_) return memory_.resize(request_.capacity());
  std::string().swap(request_);
  memory_.resize(0);
  // The proxy vouches for no address, so one in X-Forwarded-For would be the client's own word.
  if (!header.client) is_proxy_ = false;
  set_client(header.client);
}

bool ServerHandshake::set_client(const std::optional<Endpoint>& client) {
  if (!client) return true;
  info_.address = client->text();
  is_proxy_ = is_in(context_.settings.trusted_proxies, client->address);
  return count_for_address();
}

bool ServerHandshake::count_for_address() {
  const std::size_t limit = limits().max_connections_per_address;
  if (limit == 0 || !slot_ || is_proxy_) return true;
  if (slot_.count_for(policy::origin_of(info_.address), limit)) return true;
  ++context_.group.refusals.max_connections_per_address;
  refuse_without_slot(
      HttpError::too_many_requests,
      fmt::format("this address is at its limit of {} connections: see max_connections_per_address",
                  limit));
  return false;
}

void ServerHandshake::queue_for_tls() {
  char first = 0;
  const IoResult io = stream_.peek({&first, 1});
  if (io.ended()) return on_left(io);
  if (io.blocked()) return watch_->async_wait(Readiness::readable);
  if (first != kTlsHandshakeRecord) return refuse_handshake(refuse_plain_text(first));

  const auto on_stalled = [this] {
    ++context_.group.refusals.tls_handshakes;
    evict(fmt::format("its TLS handshake stalled, and the limit of {} at once is reached",
                      context_.group.tls_handshakes.places()));
  };
  tls_ticket_.emplace(
      context_.group.tls_handshakes, policy::origin_of(info_.address), [this] { start_tls(); },
      on_stalled);
}

void ServerHandshake::start_tls() {
  stream_.start_tls(*context_.settings.tls);
  read();
}

// The read is short, because what follows the first message is copied for the next thread.
void ServerHandshake::read() {
  const std::span<char> buffer =
      context_.group.loop.read_buffer().first(ByteStream::kMinReadBuffer);
  const IoResult io = stream().read(buffer);
  if (stream().is_tls_established()) tls_ticket_.reset();
  if (io.tls_failure != nullptr && !connection_) {
    refuse_handshake({.cause = io.cause()});  // TLS sends its own alert
    return;
  }
  if (io.ended()) return on_left(io);
  if (stream().has_buffered_eof()) {
    watch_->post_ready(io.waits_for);
  } else {
    watch_->async_wait(io.waits_for);
  }
  if (io.blocked()) return;
  if (connection_) {
    handle_frames(buffer.first(io.bytes));
  } else {
    handle_handshake(buffer.first(io.bytes));
  }
}

void ServerHandshake::on_left(const IoResult& io) {
  spdlog::debug("{} left before its first message: {}", info_.address, io.cause());
  finish();
}

// Decides by the peer's address, because a listener on all interfaces also accepts loopback. What a
// proxy says does not widen the rule.
OriginRule ServerHandshake::origin_rule() const {
  if (context_.settings.origins) return {.patterns = &*context_.settings.origins};
  const Expected<Url> peer = parse_url("tcp://" + socket_address_);
  return {.trusts_own_host =
              is_secure() || (peer && !is_local(*peer) && !is_local(context_.settings.url))};
}

void ServerHandshake::on_watch_error(std::string_view cause) {
  context_.owner.on_refused(info_.address, cause);
  finish();
}

void ServerHandshake::on_timeout() {
  if (responding_) return finish();
  if (std::exchange(awaiting_response_, nullptr)) {
    return refuse_handshake(
        refuse(HttpError::unavailable, "a routing thread did not answer in time"));
  }
  if (!slot_) return refuse_as_full();
  if (is_kept_alive_ && !connection_ && request_.empty()) return finish();
  const std::string cause =
      fmt::format("no {} came within {} ms", connection_ ? "HELLO" : "complete handshake",
                  limits().hello_timeout.count());
  if (connection_) {
    refuse_connection(CloseCode::policy_violation, cause);
  } else {
    refuse_with_status(HttpError::timeout, cause);
  }
}

void ServerHandshake::handle_handshake(std::span<char> input) {
  const std::size_t earlier = request_.size();
  request_.append(input.data(), std::min(input.size(), kMaxHandshakeSize - earlier));
  const std::size_t max_message = limits().max_message;
  const std::optional<HandshakeResult> result =
      is_websocket() ? handle_websocket_handshake(request_, max_message, origin_rule(),
                                                  context_.settings.compression)
                     : handle_raw_socket_handshake(request_, max_message);
  if (!result) return memory_.resize(request_.capacity());
  if (const auto target = is_websocket() ? bridge_target_in(request_) : std::nullopt) {
    const std::span<char> rest = input.subspan(request_.size() - earlier);
    return handle_bridge_request(*target, {rest.data(), rest.size()});
  }
  if (!result->negotiated && parse_proxy_header(request_).status == ProxyHeader::Status::complete) {
    return refuse_handshake(refuse(HttpError::bad_request,
                                   "a PROXY header needs proxy_protocol, and an address in "
                                   "trusted_proxies"));
  }
  std::string().swap(request_);
  if (is_proxy_ &&
      !set_client(forwarded_client(result->forwarded_for, context_.settings.trusted_proxies))) {
    return;
  }
  if (result->http_request && handle_http_request(*result->http_request)) return;
  if (!slot_) return refuse_as_full();
  if (result->negotiated && context_.owner.is_draining()) {
    return refuse_handshake(refuse(HttpError::unavailable, "the router is shutting down"));
  }
  if (!result->negotiated) {
    refuse_handshake(*result);
    return;
  }
  info_.serializer = result->negotiated->serializer;
  info_.max_message = result->negotiated->max_outgoing;
  info_.credentials = stream_.credentials();
  if (result->resume_id) info_.resume_id = std::make_shared<std::string>(*result->resume_id);
  connection_.emplace(std::move(stream_), *result->negotiated, result->reply);
  if (const std::uint8_t bits = result->negotiated->deflate_window_bits; bits != 0) {
    connection_->enable_deflate(bits, context_.group.deflate_cache());
  }
  max_message_ = result->negotiated->max_incoming;
  connection_->set_max_incoming(std::min(max_message_, limits().max_login_message));
  flush();
  handle_frames(input.subspan(result->request_size - earlier));
}

// The bridge parses the request again, so that it can refuse a bad one in JSON.
void ServerHandshake::handle_bridge_request(std::string_view target, std::string_view rest) {
  if (!slot_) return refuse_as_full();
  if (!context_.settings.bridge) {
    return refuse_handshake(refuse(HttpError::not_found,
                                   "this listener has no HTTP bridge: set `bridge = true` for it"));
  }
  watch_.reset();
  HttpSocket socket{.slot = std::move(slot_),
                    .stream = std::move(stream_),
                    .socket_address = socket_address_,
                    .address = info_.address,
                    .is_proxy = is_proxy_,
                    .input = request_ + std::string(rest),
                    .realm = query_parameter(target, "realm").value_or(""),
                    .trusts_own_host = origin_rule().trusts_own_host};
  context_.owner.on_bridge_request(*this, std::move(socket));
}

bool ServerHandshake::handle_http_request(const HttpRequest& request) {
  memory_.resize(0);
  watch_.reset();
  deadline_.start(limits().hello_timeout);
  awaiting_response_ = std::make_shared<ServerHandshake*>(this);
  const bool is_served = context_.owner.on_request(
      request,
      [waiting = std::weak_ptr(awaiting_response_), request](const HttpResponse& response) {
        if (const auto self = waiting.lock()) (*self)->respond(serialize(response, request));
      });
  if (!is_served) awaiting_response_.reset();
  return is_served;
}

void ServerHandshake::respond(std::string_view reply) {
  awaiting_response_.reset();
  responding_ = true;
  deadline_.start(kHttpResponseTimeout);
  connection_.emplace(std::move(stream_), NegotiatedOptions{}, reply);
  memory_.resize(reply.size());
  send_response();
}

// Sends the whole response before lingering, whose time limit is too short for a long one.
void ServerHandshake::send_response() {
  const IoResult io = connection_->writer().flush(connection_->stream());
  if (!io.blocked()) {
    memory_.resize(0);
    return linger(Linger::Until::peer_closes);
  }
  if (!watch_) {
    watch_.emplace(context_.group.loop, connection_->stream().descriptor(),
                   static_cast<Observer&>(*this));
  }
  watch_->async_wait(io.waits_for);
}

void ServerHandshake::refuse_as_full() {
  ++context_.group.refusals.max_connections;
  refuse_without_slot(
      HttpError::unavailable,
      fmt::format("the router is at its limit of {} connections: see max_connections",
                  limits().max_connections));
}

void ServerHandshake::refuse_without_slot(HttpError status, const std::string& cause) {
  slot_ = {};
  refuse_in_clients_protocol(is_websocket() ? refuse(status, cause)
                                            : refuse(RawSocketError::too_many_connections, cause));
  if (!context_.owner.keep_without_slot(*this)) finish();
}

// Does not linger, so that the memory is free at once.
void ServerHandshake::evict(const std::string& cause) {
  if (linger_ || responding_) {
    context_.owner.on_refused(info_.address, cause);
  } else if (connection_) {
    refuse_connection(CloseCode::try_again_later, cause);
  } else {
    refuse_with_status(HttpError::unavailable, cause);
  }
  finish();
}

void ServerHandshake::handle_frames(std::span<char> input) {
  frame_bytes_ += input.size();
  const ParsedFrame frame = connection_->next(input);
  if (frame.kind == Kind::message) {
    hand_over(frame.payload, input);
  } else if (frame.kind == Kind::incomplete) {
    // They have become part of a message, or unsent pongs, in strings that grow by doubling.
    memory_.resize(2 * frame_bytes_ + resume_id_size());
    flush();
  } else if (frame.kind == Kind::close) {
    connection_->add_close(frame.code, {});
    linger(Linger::Until::sent);
  } else if (frame.code == CloseCode::too_large && limits().max_login_message < max_message_) {
    ++context_.group.refusals.max_login_message;
    refuse_connection(frame.code,
                      fmt::format("the first message is larger than the limit of {} bytes: see "
                                  "max_login_message",
                                  limits().max_login_message));
  } else {
    refuse_connection(frame.code, connection_->cause_of(frame));
  }
}

// Ignores a write error, because the next read fails too.
void ServerHandshake::flush() {
  const IoResult io = connection_->writer().flush(connection_->stream());
  if (io.blocked()) watch_->async_wait(io.waits_for);
}

void ServerHandshake::hand_over(std::string_view first_message, std::span<char> unparsed) {
  watch_.reset();
  KeepAlive::Settings pings;
  const bool answers_pings = is_websocket() || context_.settings.ping_raw_sockets;
  if (answers_pings) pings = {limits().ping_interval, limits().ping_timeout};
  // Copy first, because the message may point into the connection that is about to be moved.
  std::string message(first_message);
  connection_->keep_batch();
  connection_->set_max_incoming(max_message_);
  // The reader may still have its own copy of the message.
  const std::size_t bytes =
      frame_bytes_ + message.size() + resume_id_size() + connection_->inflated_size();
  context_.owner.on_finished(
      *this,
      make_pending_connection({.slot = std::move(slot_),
                               .connection = std::move(*connection_),
                               .info = std::move(info_),
                               .pings = pings,
                               .answers_pings = answers_pings,
                               .first_message = std::move(message),
                               .unparsed = {unparsed.begin(), unparsed.end()}}),
      bytes);
}

// A raw socket has no error for these causes, and is only closed.
void ServerHandshake::refuse_with_status(HttpError status, const std::string& cause) {
  refuse_in_clients_protocol(is_websocket() ? refuse(status, cause)
                                            : HandshakeResult{.cause = cause});
}

// No reply can be sent before the TLS handshake is done.
void ServerHandshake::refuse_in_clients_protocol(HandshakeResult refusal) {
  if (is_secure() && !stream_.is_tls_established()) refusal.reply.clear();
  refuse_handshake(refusal);
}

void ServerHandshake::refuse_handshake(const HandshakeResult& refusal) {
  context_.owner.on_refused(info_.address, refusal.cause);
  // No frame follows the reply, so default options are enough.
  connection_.emplace(std::move(stream_), NegotiatedOptions{}, refusal.reply);
  linger(Linger::Until::peer_closes);
}

void ServerHandshake::refuse_connection(CloseCode code, const std::string& cause) {
  context_.owner.on_refused(info_.address, cause);
  if (is_websocket()) {
    connection_->add_close(code, cause);
  } else {
    const char* reason = code == CloseCode::try_again_later ? "wamp.error.unavailable"
                                                            : "wamp.error.protocol_violation";
    const FrameRef abort = wamp::encode(
        info_.serializer, wamp::Abort{.details = {{"message", cause}}, .reason = reason});
    connection_->writer().add_urgent_message(abort->bytes());
  }
  linger(Linger::Until::peer_closes);
}

void ServerHandshake::linger(Linger::Until until) {
  deadline_.cancel();
  watch_.reset();
  tls_ticket_.reset();
  std::string().swap(request_);
  linger_ = connection_->linger(context_.group.loop, until, [this] { finish(); });
}

void ServerHandshake::finish() { context_.owner.on_finished(*this, nullptr, 0); }

}  // namespace spillway::transports
