#include "transports/framed_connection.hpp"

#include "base/log.hpp"

namespace spillway::transports {
namespace {

using Kind = ParsedFrame::Kind;
using Opcode = WebSocketCodec::Opcode;

// More than the pings in one read can cause, so only a peer that does not read reaches it.
constexpr std::size_t kMaxUnsentPongBytes = EventLoop::kBufferSize + 1024;

}  // namespace

FramedConnection::FramedConnection(ByteStream stream, const NegotiatedOptions& negotiated,
                                   std::string_view reply)
    : stream_(std::move(stream)),
      reader_(negotiated.framing, negotiated.max_incoming, negotiated.role),
      batch_(negotiated.batched ? std::make_unique<BatchReader>(negotiated.framing) : nullptr),
      writer_(negotiated.framing, negotiated.batched, negotiated.role),
      max_incoming_(negotiated.max_incoming),
      max_outgoing_(negotiated.max_outgoing),
      is_websocket_(negotiated.framing != Framing::raw_socket),
      role_(negotiated.role) {
  if (!reply.empty()) writer_.add_urgent({}, reply);
}

ParsedFrame FramedConnection::next_unbatched(std::span<char>& input) {
  ParsedFrame frame = reader_.next(input);
  if (frame.kind != Kind::message) skip_control_frames(frame, input);
  return frame;
}

ParsedFrame FramedConnection::next_of_batch(std::span<char>& input) {
  if (const ParsedFrame more = batch_->next(); more.kind != Kind::incomplete) return more;
  if (batch_->kept_size() > 0) keep_batch();  // frees the copy, as nothing is left of it
  const ParsedFrame frame = next_unbatched(input);
  if (frame.kind != Kind::message) return frame;
  const ParsedFrame first = batch_->first_of(frame.payload);
  writer_.set_separator(batch_->separator());
  return first;
}

void FramedConnection::skip_control_frames(ParsedFrame& frame, std::span<char>& input) {
  while (frame.kind == Kind::ping || (frame.kind == Kind::pong && !reports_pongs_) ||
         frame.kind == Kind::fragment) {
    if (frame.kind == Kind::ping && frame.payload.size() > max_outgoing_) {
      frame = ParsedFrame::fault(CloseCode::protocol_error,
                                 "a PING is longer than the PONG that its sender would accept");
      return;
    }
    if (frame.kind == Kind::ping) add_pong(frame.payload);
    frame = reader_.next(input);
  }
}

void FramedConnection::suspend_input() {
  if (!has_batch_rest()) {
    keep_batch();  // frees an earlier copy
    reader_.release_message();
  } else if (buffered_input() == 0) {
    keep_batch();  // it lies in the caller's input
  }
}

void FramedConnection::discard_input() {
  reader_ = FrameReader(Framing::raw_socket, 0);
  batch_.reset();
}

std::string FramedConnection::cause_of(const ParsedFrame& close_or_fault) const {
  const auto [kind, code, size, text] = close_or_fault;
  if (kind == Kind::fault) {
    if (code == CloseCode::too_large) return fmt::format("{} of {} bytes", text, max_incoming_);
    return std::string(text);
  }
  std::string cause = role_ == Role::server ? "the client closed the WebSocket"
                                            : "the router closed the connection";
  if (code != CloseCode::none) cause += fmt::format(" with code {}", static_cast<unsigned>(code));
  if (!text.empty()) cause += ": " + quote(text);
  return cause;
}

bool FramedConnection::output_over_limit() const {
  return !is_websocket_ && writer_.urgent_size() > kMaxUnsentPongBytes;
}

void FramedConnection::add_ping(std::string_view payload) {
  writer_.add_urgent(is_websocket_
                         ? WebSocketCodec::header(Opcode::ping, payload.size())
                         : RawSocketCodec::header(RawSocketCodec::Type::ping, payload.size()),
                     payload);
}

void FramedConnection::add_pong(std::string_view payload) {
  if (!is_websocket_) {
    writer_.add_urgent(RawSocketCodec::header(RawSocketCodec::Type::pong, payload.size()), payload);
    return;
  }
  // RFC 6455, section 5.5.3: of the pings still unanswered, only the latest needs an answer.
  if (writer_.urgent_size() > kMaxUnsentPongBytes) writer_.clear_urgent();
  writer_.add_urgent(WebSocketCodec::header(Opcode::pong, payload.size()), payload);
}

void FramedConnection::add_close(CloseCode code, std::string_view reason) {
  if (!is_websocket_) return;
  const std::string payload = WebSocketCodec::close_payload(code, reason);
  writer_.add_urgent(WebSocketCodec::header(Opcode::close, payload.size()), payload);
}

std::unique_ptr<Linger> FramedConnection::linger(EventLoop& loop, Linger::Until until,
                                                 std::function<void()> on_closed) {
  return std::make_unique<Linger>(loop, std::move(stream_), std::move(writer_), until,
                                  std::move(on_closed));
}

}  // namespace spillway::transports
