#include "transports/framed_connection.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "policy/frame_sink.hpp"
#include "transports/websocket/deflate.hpp"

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
      is_text_(negotiated.framing == Framing::websocket_text),
      role_(negotiated.role) {
  if (!reply.empty()) writer_.add_urgent({}, reply);
}

void FramedConnection::enable_deflate(std::uint8_t window_bits,
                                      std::shared_ptr<DeflateCache> cache) {
  deflate_ = std::make_unique<Deflate>(Deflate{window_bits, std::move(cache)});
  reader_.accept_deflated();
}

// Compresses a part at a time, so that little is wasted on what the socket will not take.
FrameWriter::Written FramedConnection::write_with_deflate(std::span<const FrameRef> frames,
                                                          EventLoop& loop) {
  if (deflate_->window_bits < kMinDeflateWindowBits ||
      std::ranges::none_of(frames, DeflateCache::is_worth_trying)) {
    return writer_.write(stream_, frames, loop.write_buffer());
  }
  FrameWriter::Written total{.io = writer_.flush(stream_)};
  while (total.io.done() && total.frames < frames.size()) {
    std::span<const FrameRef> part = frames.subspan(total.frames);
    part = policy::first_bytes(part.first(std::min(part.size(), FrameWriter::kMaxDeflatedFrames)),
                               EventLoop::kBufferSize);
    std::array<FrameRef, FrameWriter::kMaxDeflatedFrames> deflated;
    deflate_->cache->deflate(part, deflate_->window_bits, deflated, loop);
    for (std::size_t sent = 0; total.io.done() && sent < part.size();) {
      const FrameWriter::Written more = writer_.write_deflated(
          stream_, part.subspan(sent), std::span(deflated).subspan(sent), loop.write_buffer());
      sent += more.frames;
      total = {total.frames + more.frames, more.io};
    }
  }
  return total;
}

[[gnu::noinline]] ParsedFrame FramedConnection::inflate(std::string_view payload) {
  const ParsedFrame frame = inflate_message(payload, max_incoming_, deflate_->inflated);
  deflate_->recent_bytes += deflate_->inflated.size();
  reader_.release_message();
  const bool is_bad_text = frame.kind == Kind::message && is_text_ && !is_utf8(frame.payload);
  return is_bad_text ? ParsedFrame::not_utf8() : frame;
}

ParsedFrame FramedConnection::next_unbatched(std::span<char>& input) {
  if (deflate_) [[unlikely]] {
    deflate_->inflated.clear();
  }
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
  if (frame.kind == Kind::deflated) frame = inflate(frame.payload);
}

void FramedConnection::suspend_input() {
  if (!has_batch_rest()) {
    keep_batch();  // frees an earlier copy
    reader_.release_message();
    if (deflate_) deflate_->inflated.clear();
  } else if (buffered_input() == 0) {
    keep_batch();  // it lies in the caller's input
  }
}

void FramedConnection::discard_input() {
  reader_ = FrameReader(Framing::raw_socket, 0);
  batch_.reset();
  if (deflate_) deflate_->inflated.clear();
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
