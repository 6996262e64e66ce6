#include "transports/greeting.hpp"

#include "policy/log.hpp"
#include "transports/socket_transport.hpp"
#include "wamp/encoder.hpp"

namespace spillway::transports {
namespace {

constexpr std::chrono::seconds kPatienceWhenFull{1};
constexpr std::chrono::seconds kLongestResponse{30};

}  // namespace

using Kind = Incoming::Kind;

Greeting::Greeting(const Context& context, ByteStream stream, std::string address,
                   ConnectionSlot slot, bool hears_request)
    : context_(context),
      slot_(std::move(slot)),
      info_{.transport = is_websocket() ? "websocket" : "rawsocket", .address = std::move(address)},
      stream_(std::move(stream)),
      deadline_(context.loop.timers(), [this] { on_timeout(); }) {
  if (!slot_ && !hears_request) {
    refuse_as_full();
    return;
  }
  deadline_.start(slot_ ? context.limits.hello_timeout : kPatienceWhenFull);
  watch_.emplace(context.loop, stream_.descriptor(), static_cast<Observer&>(*this));
  watch_->await(Readiness::readable);
}

void Greeting::on_ready(Readiness /*readiness*/) {
  if (responding_) return send_response();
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
  if (responding_) return finish();
  if (std::exchange(awaiting_response_, nullptr)) {
    return refuse_handshake(
        refuse(HttpRefusal::unavailable, "a routing thread did not answer in time"));
  }
  if (!slot_) return refuse_as_full();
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
  if (answer->plain && take_request(*answer->plain)) return;
  if (!slot_) return refuse_as_full();
  if (answer->terms && context_.host.is_draining()) {
    return refuse_handshake(refuse(HttpRefusal::unavailable, "the router is shutting down"));
  }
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

bool Greeting::take_request(const HttpRequest& request) {
  watch_.reset();
  deadline_.start(context_.limits.hello_timeout);
  awaiting_response_ = std::make_shared<Greeting*>(this);
  const bool is_served = context_.host.on_request(
      request,
      [waiting = std::weak_ptr(awaiting_response_), request](const HttpResponse& response) {
        if (const auto self = waiting.lock()) (*self)->respond(serialize(response, request));
      });
  if (!is_served) awaiting_response_.reset();
  return is_served;
}

void Greeting::respond(std::string_view reply) {
  awaiting_response_.reset();
  responding_ = true;
  deadline_.start(kLongestResponse);
  connection_.emplace(std::move(stream_), Terms{}, reply);
  send_response();
}

// Lingering alone would give a long response too little time.
void Greeting::send_response() {
  const IoResult io = connection_->writer().flush(connection_->stream());
  if (!io.blocked()) return linger(Linger::Until::client_closes);
  if (!watch_) {
    watch_.emplace(context_.loop, connection_->stream().descriptor(),
                   static_cast<Observer&>(*this));
  }
  watch_->await(io.waits_for);
}

void Greeting::refuse_as_full() {
  const std::string cause =
      fmt::format("the router is at its limit of {} connections", context_.limits.max_connections);
  refuse_in_clients_protocol(is_websocket()
                                 ? refuse(HttpRefusal::unavailable, cause)
                                 : refuse(RawSocketRefusal::too_many_connections, cause));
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
