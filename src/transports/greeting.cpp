#include "transports/greeting.hpp"

#include "policy/log.hpp"
#include "transports/socket_transport.hpp"
#include "wamp/encoder.hpp"

namespace spillway::transports {

using Kind = Incoming::Kind;

Greeting::Greeting(const Context& context, ByteStream stream, std::string address,
                   ConnectionSlot slot)
    : context_(context),
      slot_(std::move(slot)),
      info_{.transport = is_websocket() ? "websocket" : "rawsocket", .address = std::move(address)},
      stream_(std::move(stream)),
      deadline_(context.loop.timers(), [this] { on_timeout(); }) {
  if (!slot_) {
    // The answer does not depend on the request, so it need not wait for one.
    const std::string cause =
        fmt::format("the router is at its limit of {} connections", context.limits.max_connections);
    refuse_in_clients_protocol(is_websocket()
                                   ? refuse(HttpRefusal::unavailable, cause)
                                   : refuse(RawSocketRefusal::too_many_connections, cause));
    return;
  }
  deadline_.start(context.limits.hello_timeout);
  watch_.emplace(context.loop, stream_.descriptor(), static_cast<Observer&>(*this));
  watch_->await(Readiness::readable);
}

void Greeting::on_ready(Readiness /*readiness*/) {
  if (connection_) {
    flush();
    if (connection_->owes_too_much()) return;
  }
  ByteStream& stream = connection_ ? connection_->stream() : stream_;
  if (is_secure() && !stream.has_tls() && !start_tls()) return;
  const std::span<char> buffer = context_.loop.read_buffer();
  const IoResult io = stream.read(buffer);
  if (io.tls_failure != nullptr && !connection_) {
    refuse_handshake({.cause = io.cause()});  // TLS has its own alert for the client
    return;
  }
  if (io.ended()) {
    spdlog::debug("{} left before its first message: {}", info_.address, io.cause());
    finish();
    return;
  }
  if (stream.end_is_unread()) {
    watch_->assume(io.waits_for);
  } else {
    watch_->await(io.waits_for);
  }
  if (io.blocked()) return;
  if (connection_) {
    take_frames(buffer.first(io.bytes));
  } else {
    take_handshake(buffer.first(io.bytes));
  }
}

bool Greeting::start_tls() {
  if (const std::optional<char> first = stream_.peek(); first && *first != kTlsHandshakeRecord) {
    refuse_handshake(refuse_plain_text(*first));
    return false;
  }
  stream_.start_tls(*context_.settings.tls);
  return true;
}

// By the client's address, because a listener on every interface is on loopback too.
OriginRule Greeting::origin_rule() const {
  if (context_.settings.origins) return {.patterns = &*context_.settings.origins};
  const Expected<Url> client = parse_url("tcp://" + info_.address);
  return {.trusts_own_host =
              is_secure() || (client && !is_local(*client) && !is_local(context_.settings.url))};
}

void Greeting::on_unwatchable(std::string_view cause) {
  context_.host.on_refused(info_.address, cause);
  finish();
}

void Greeting::on_timeout() {
  const std::string cause =
      fmt::format("no {} came within {} ms", connection_ ? "HELLO" : "complete handshake",
                  context_.limits.hello_timeout.count());
  if (connection_) {
    refuse_connection(CloseCode::policy_violation, cause);
  } else {
    refuse_in_clients_protocol(is_websocket() ? refuse(HttpRefusal::timeout, cause)
                                              : HandshakeAnswer{.cause = cause});
  }
}

void Greeting::take_handshake(std::span<char> input) {
  const std::size_t earlier = request_.size();
  request_.append(input.data(), std::min(input.size(), kLongestHandshake - earlier));
  const std::size_t max_message = context_.limits.max_message;
  const std::optional<HandshakeAnswer> answer =
      is_websocket() ? answer_websocket(request_, max_message, origin_rule())
                     : answer_raw_socket(request_, max_message);
  if (!answer) return;
  std::string().swap(request_);
  if (!answer->terms) {
    refuse_handshake(*answer);
    return;
  }
  info_.serializer = answer->terms->serializer;
  info_.max_message = answer->terms->max_outgoing;
  info_.credentials = stream_.credentials();
  connection_.emplace(std::move(stream_), *answer->terms, answer->reply);
  flush();
  take_frames(input.subspan(answer->request_size - earlier));
}

void Greeting::take_frames(std::span<char> input) {
  const Incoming frame = connection_->next(input);
  if (frame.kind == Kind::message) {
    arrive(frame.payload, input);
  } else if (frame.kind == Kind::incomplete) {
    flush();
  } else if (frame.kind == Kind::close) {
    connection_->add_close(frame.code, {});
    linger(Linger::Until::sent);
  } else {
    refuse_connection(frame.code, connection_->cause_of(frame));
  }
}

// A failure needs no care here: the next read ends too.
void Greeting::flush() {
  const IoResult io = connection_->writer().flush(connection_->stream());
  if (io.blocked()) watch_->await(io.waits_for);
}

void Greeting::arrive(std::string_view first_message, std::span<char> unparsed) {
  watch_.reset();
  Liveness::Settings pings;
  if (is_websocket() || context_.settings.ping_raw_sockets) {
    pings = {context_.limits.ping_interval, context_.limits.ping_timeout};
  }
  // Copied first, because the message may lie in the connection that is about to move.
  std::string message(first_message);
  connection_->keep_batch();
  context_.host.on_finished(*this, make_arrival({.slot = std::move(slot_),
                                                 .connection = std::move(*connection_),
                                                 .info = std::move(info_),
                                                 .pings = pings,
                                                 .first_message = std::move(message),
                                                 .unparsed = {unparsed.begin(), unparsed.end()}}));
}

// Before the TLS handshake is done there is no way to say anything.
void Greeting::refuse_in_clients_protocol(HandshakeAnswer refusal) {
  if (is_secure() && !stream_.has_secured()) refusal.reply.clear();
  refuse_handshake(refusal);
}

void Greeting::refuse_handshake(const HandshakeAnswer& refusal) {
  context_.host.on_refused(info_.address, refusal.cause);
  // No frame will follow the reply, so any terms do.
  connection_.emplace(std::move(stream_), Terms{}, refusal.reply);
  linger(Linger::Until::client_closes);
}

void Greeting::refuse_connection(CloseCode code, const std::string& cause) {
  context_.host.on_refused(info_.address, cause);
  if (is_websocket()) {
    connection_->add_close(code, cause);
  } else {
    const FrameRef abort = wamp::encode(
        info_.serializer,
        wamp::Abort{.details = {{"message", cause}}, .reason = "wamp.error.protocol_violation"});
    connection_->writer().add_urgent_message(abort->bytes());
  }
  linger(Linger::Until::client_closes);
}

void Greeting::linger(Linger::Until until) {
  deadline_.cancel();
  watch_.reset();
  linger_ = connection_->linger(context_.loop, until, [this] { finish(); });
}

void Greeting::finish() { context_.host.on_finished(*this, nullptr); }

}  // namespace spillway::transports
