#include "transports/server_handshake.hpp"

#include "base/log.hpp"
#include "transports/socket_transport.hpp"
#include "wamp/codec/encoder.hpp"

namespace spillway::transports {
namespace {

constexpr std::chrono::seconds kTimeoutWhenFull{1};
constexpr std::chrono::seconds kHttpResponseTimeout{30};

}  // namespace

using Kind = ParsedFrame::Kind;

ServerHandshake::ServerHandshake(const Context& context, ByteStream stream, std::string address,
                                 ConnectionSlot slot, bool reads_request)
    : context_(context),
      slot_(std::move(slot)),
      info_{.transport = is_websocket() ? "websocket" : "rawsocket", .address = std::move(address)},
      stream_(std::move(stream)),
      deadline_(context.loop.timers(), [this] { on_timeout(); }) {
  if (!slot_ && !reads_request) {
    refuse_as_full();
    return;
  }
  deadline_.start(slot_ ? context.limits.hello_timeout : kTimeoutWhenFull);
  watch_.emplace(context.loop, stream_.descriptor(), static_cast<Observer&>(*this));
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
  ByteStream& stream = connection_ ? connection_->stream() : stream_;
  if (is_secure() && !stream.has_tls() && !start_tls()) return;
  const std::span<char> buffer = context_.loop.read_buffer();
  const IoResult io = stream.read(buffer);
  if (io.tls_failure != nullptr && !connection_) {
    refuse_handshake({.cause = io.cause()});  // TLS sends its own alert
    return;
  }
  if (io.ended()) {
    spdlog::debug("{} left before its first message: {}", info_.address, io.cause());
    finish();
    return;
  }
  if (stream.has_buffered_eof()) {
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

bool ServerHandshake::start_tls() {
  if (const std::optional<char> first = stream_.peek(); first && *first != kTlsHandshakeRecord) {
    refuse_handshake(refuse_plain_text(*first));
    return false;
  }
  stream_.start_tls(*context_.settings.tls);
  return true;
}

// Decides by the client's address, because a listener on all interfaces also accepts loopback.
OriginRule ServerHandshake::origin_rule() const {
  if (context_.settings.origins) return {.patterns = &*context_.settings.origins};
  const Expected<Url> client = parse_url("tcp://" + info_.address);
  return {.trusts_own_host =
              is_secure() || (client && !is_local(*client) && !is_local(context_.settings.url))};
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
  const std::string cause =
      fmt::format("no {} came within {} ms", connection_ ? "HELLO" : "complete handshake",
                  context_.limits.hello_timeout.count());
  if (connection_) {
    refuse_connection(CloseCode::policy_violation, cause);
  } else {
    refuse_in_clients_protocol(is_websocket() ? refuse(HttpError::timeout, cause)
                                              : HandshakeResult{.cause = cause});
  }
}

void ServerHandshake::handle_handshake(std::span<char> input) {
  const std::size_t earlier = request_.size();
  request_.append(input.data(), std::min(input.size(), kMaxHandshakeSize - earlier));
  const std::size_t max_message = context_.limits.max_message;
  const std::optional<HandshakeResult> result =
      is_websocket() ? handle_websocket_handshake(request_, max_message, origin_rule())
                     : handle_raw_socket_handshake(request_, max_message);
  if (!result) return;
  std::string().swap(request_);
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
  flush();
  handle_frames(input.subspan(result->request_size - earlier));
}

bool ServerHandshake::handle_http_request(const HttpRequest& request) {
  watch_.reset();
  deadline_.start(context_.limits.hello_timeout);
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
  send_response();
}

// Sends the whole response before lingering, whose time limit is too short for a long one.
void ServerHandshake::send_response() {
  const IoResult io = connection_->writer().flush(connection_->stream());
  if (!io.blocked()) return linger(Linger::Until::peer_closes);
  if (!watch_) {
    watch_.emplace(context_.loop, connection_->stream().descriptor(),
                   static_cast<Observer&>(*this));
  }
  watch_->async_wait(io.waits_for);
}

void ServerHandshake::refuse_as_full() {
  const std::string cause =
      fmt::format("the router is at its limit of {} connections", context_.limits.max_connections);
  refuse_in_clients_protocol(is_websocket() ? refuse(HttpError::unavailable, cause)
                                            : refuse(RawSocketError::too_many_connections, cause));
}

void ServerHandshake::handle_frames(std::span<char> input) {
  const ParsedFrame frame = connection_->next(input);
  if (frame.kind == Kind::message) {
    hand_over(frame.payload, input);
  } else if (frame.kind == Kind::incomplete) {
    flush();
  } else if (frame.kind == Kind::close) {
    connection_->add_close(frame.code, {});
    linger(Linger::Until::sent);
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
  if (answers_pings) pings = {context_.limits.ping_interval, context_.limits.ping_timeout};
  // Copy first, because the message may point into the connection that is about to be moved.
  std::string message(first_message);
  connection_->keep_batch();
  context_.owner.on_finished(
      *this, make_pending_connection({.slot = std::move(slot_),
                                      .connection = std::move(*connection_),
                                      .info = std::move(info_),
                                      .pings = pings,
                                      .answers_pings = answers_pings,
                                      .first_message = std::move(message),
                                      .unparsed = {unparsed.begin(), unparsed.end()}}));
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
    const FrameRef abort = wamp::encode(
        info_.serializer,
        wamp::Abort{.details = {{"message", cause}}, .reason = "wamp.error.protocol_violation"});
    connection_->writer().add_urgent_message(abort->bytes());
  }
  linger(Linger::Until::peer_closes);
}

void ServerHandshake::linger(Linger::Until until) {
  deadline_.cancel();
  watch_.reset();
  linger_ = connection_->linger(context_.loop, until, [this] { finish(); });
}

void ServerHandshake::finish() { context_.owner.on_finished(*this, nullptr); }

}  // namespace spillway::transports
