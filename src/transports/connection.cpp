#include "transports/connection.hpp"

#include "policy/log.hpp"

namespace spillway::transports {
namespace {

using Kind = Incoming::Kind;
using Opcode = WebSocketCodec::Opcode;

// More than the pings of one read can ask for, so only a client that does not read gets there.
constexpr std::size_t kMostUnsentPongs = EventLoop::kBufferSize + 1024;

}  // namespace

Connection::Connection(ByteStream stream, const Terms& terms, std::string_view reply)
    : stream_(std::move(stream)),
      reader_(terms.framing, terms.max_incoming),
      batch_(terms.batched ? std::make_unique<BatchReader>(terms.framing) : nullptr),
      writer_(terms.framing, terms.batched),
      max_incoming_(terms.max_incoming),
      max_outgoing_(terms.max_outgoing),
      is_websocket_(terms.framing != Framing::raw_socket) {
  writer_.add_urgent({}, reply);
}

Incoming Connection::next_whole(std::span<char>& input) {
  Incoming frame = reader_.next(input);
  if (frame.kind != Kind::message) pass_over_housekeeping(frame, input);
  return frame;
}

Incoming Connection::next_of_batch(std::span<char>& input) {
  if (const Incoming more = batch_->next(); more.kind != Kind::incomplete) return more;
  const Incoming frame = next_whole(input);
  if (frame.kind != Kind::message) return frame;
  const Incoming first = batch_->first_of(frame.payload);
  writer_.separate_with(batch_->separator());
  return first;
}

void Connection::pass_over_housekeeping(Incoming& frame, std::span<char>& input) {
  while (frame.kind == Kind::ping || frame.kind == Kind::pong || frame.kind == Kind::fragment) {
    if (frame.kind == Kind::ping && frame.payload.size() > max_outgoing_) {
      frame = Incoming::fault(CloseCode::protocol_error,
                              "a PING is longer than the PONG that its sender would accept");
      return;
    }
    if (frame.kind == Kind::ping) add_pong(frame.payload);
    frame = reader_.next(input);
  }
}

std::string Connection::cause_of(const Incoming& close_or_fault) const {
  const auto [kind, code, size, text] = close_or_fault;
  if (kind == Kind::fault) {
    if (code == CloseCode::too_large) return fmt::format("{} of {} bytes", text, max_incoming_);
    return std::string(text);
  }
  std::string cause = "the client closed the WebSocket";
  if (code != CloseCode::none) cause += fmt::format(" with code {}", static_cast<unsigned>(code));
  if (!text.empty()) cause += ": " + quote(text);
  return cause;
}

bool Connection::owes_too_much() const {
  return !is_websocket_ && writer_.urgent_size() > kMostUnsentPongs;
}

void Connection::add_ping() {
  writer_.add_urgent(is_websocket_ ? WebSocketCodec::header(Opcode::ping, 0)
                                   : RawSocketCodec::header(RawSocketCodec::Type::ping, 0),
                     {});
}

void Connection::add_pong(std::string_view payload) {
  if (!is_websocket_) {
    writer_.add_urgent(RawSocketCodec::header(RawSocketCodec::Type::pong, payload.size()), payload);
    return;
  }
  // RFC 6455, section 5.5.3: of the pings still unanswered, only the latest needs an answer.
  if (writer_.urgent_size() > kMostUnsentPongs) writer_.forget_urgent();
  writer_.add_urgent(WebSocketCodec::header(Opcode::pong, payload.size()), payload);
}

void Connection::add_close(CloseCode code, std::string_view reason) {
  if (!is_websocket_) return;
  const std::string payload = WebSocketCodec::close_payload(code, reason);
  writer_.add_urgent(WebSocketCodec::header(Opcode::close, payload.size()), payload);
}

std::unique_ptr<Linger> Connection::linger(EventLoop& loop, Linger::Until until,
                                           std::function<void()> on_closed) {
  return std::make_unique<Linger>(loop, std::move(stream_), std::move(writer_), until,
                                  std::move(on_closed));
}

}  // namespace spillway::transports
