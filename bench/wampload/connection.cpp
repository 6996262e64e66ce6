#include "connection.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "inflate.hpp"
#include "messages.hpp"
#include "stamp.hpp"

namespace wampload {
namespace {

constexpr unsigned kFinal = 0x80;
constexpr unsigned kDeflated = 0x40;
constexpr unsigned kMasked = 0x80;
constexpr unsigned kText = 1;
constexpr unsigned kBinary = 2;
constexpr unsigned kClose = 8;
constexpr unsigned kWebSocketPing = 9;
constexpr unsigned kRawSocketPing = 1;

constexpr int kWelcome = 2;
constexpr int kAbort = 3;
constexpr int kChallenge = 4;
constexpr int kGoodbye = 6;
constexpr int kPublished = 17;
constexpr int kSubscribed = 33;
constexpr int kEvent = 36;

// Not zero, so that a server cannot skip the unmasking.
constexpr std::string_view kMaskKey = "ZZZZ";

int type_of(Dialect dialect, std::string_view message) {
  constexpr char kCborOneByteFollows = 24;
  if (!dialect.is_binary()) return std::atoi(message.data() + 1);
  return static_cast<unsigned char>(
      message.at(dialect.cbor && message.at(1) == kCborOneByteFollows ? 2 : 1));
}

void mask(char* bytes, std::size_t size) {
  std::size_t i = 0;
  for (std::uint64_t word = 0; i + 8 <= size; i += 8) {
    std::memcpy(&word, bytes + i, 8);
    word ^= 0x0101010101010101ULL * kMaskKey[0];
    std::memcpy(bytes + i, &word, 8);
  }
  for (; i < size; ++i) bytes[i] ^= kMaskKey[0];
}

}  // namespace

Connection::Connection(const Options& options, const std::string& topic,
                       const std::string& resume_id)
    : Connection(options, dial(options), resume_id) {
  await_welcome();
  if (dialect_.nats && !resume_id.empty()) {
    request(create_stream_message(topic));
    request(create_consumer_message());
    last_sequence_.resize(options.pubs);
  } else if (!topic.empty()) {
    if (options.patterns == 0) request(subscribe_message(dialect_, topic));
    subscribe_to_patterns(options.patterns);
    last_sequence_.resize(options.pubs);
  }
  ::fcntl(socket(), F_SETFL, O_NONBLOCK);
}

Connection::Connection(const Options& options, Dialled dialled, const std::string& resume_id)
    : dialect_(options.dialect),
      dialled_(std::move(dialled)),
      token_(options.token),
      resumable_(!resume_id.empty() && !dialect_.nats) {
  queue(hello_message(options, resume_id));
  flush();
}

void Connection::await_welcome() {
  await_replies(1);
  // Or else a router that ignores the request would seem to resume at no cost.
  if (resumable_ && !resumed_) throw std::runtime_error("the session was not made resumable");
}

void Connection::begin_subscribing(const Options& options, const std::string& topic) {
  last_sequence_.resize(options.pubs);
  queue(subscribe_message(dialect_, topic));
  flush();
  ::fcntl(socket(), F_SETFL, O_NONBLOCK);
}

void Connection::request(const std::string& message) {
  queue(message);
  await_replies(1);
}

void Connection::subscribe_to_patterns(std::uint64_t count) {
  for (std::uint64_t next = 0; next < count;) {
    const std::uint64_t batch = std::min<std::uint64_t>(count - next, 1000);
    for (std::uint64_t left = batch; left > 0; --left)
      queue(subscribe_to_pattern(dialect_, next++));
    await_replies(batch);
  }
}

void Connection::await_replies(std::uint64_t count) {
  const std::uint64_t expected = replies_ + count;
  const std::uint64_t deadline = now_ns() + 10 * kNsPerSecond;
  flush();
  while (replies_ < expected && !closed_ && now_ns() < deadline) receive();
  if (replies_ < expected) throw std::runtime_error("no reply to a greeting or a subscription");
}

void Connection::queue_frame(std::string_view body, unsigned kind) {
  if (!dialect_.websocket) {
    if (!dialect_.nats) out_ += big_endian(kind << 24 | body.size(), 4);
    out_ += body;
    return;
  }
  if (kind == 0) kind = dialect_.is_binary() || dialect_.nats ? kBinary : kText;
  out_ += static_cast<char>(kFinal | kind);
  if (body.size() < 126) {
    out_ += static_cast<char>(kMasked | body.size());
  } else {
    out_ += big_endian((kMasked | 126) << 16 | body.size(), 3);
  }
  out_ += kMaskKey;
  out_ += body;
  mask(out_.data() + out_.size() - body.size(), body.size());
}

void Connection::flush() {
  while (!closed_ && out_sent_ < out_.size()) {
    const auto count = dialled_.send(std::string_view(out_).substr(out_sent_));
    if (count < 0) {
      closed_ = errno != EAGAIN;
      return;
    }
    out_sent_ += static_cast<std::size_t>(count);
  }
  out_.clear();
  out_sent_ = 0;
}

void Connection::receive() {
  thread_local std::array<char, 1 << 18> buffer;
  const auto count = dialled_.receive(buffer);
  if (count <= 0) {
    closed_ = closed_ || count == 0 || errno != EAGAIN;
    return;
  }
  received_bytes_ += static_cast<std::uint64_t>(count);
  const bool framed = dialect_.websocket || !dialect_.nats;
  consume(dialled_.unread, {buffer.data(), static_cast<std::size_t>(count)},
          framed ? &Connection::parse_frames : &Connection::parse_nats);
}

void Connection::sleep_until(short poll_events) const {
  constexpr int kPatienceMs = 30'000;
  if (closed_) throw std::runtime_error("the server closed the connection");
  pollfd interest{socket(), poll_events, 0};
  if (::poll(&interest, 1, kPatienceMs) == 0) throw std::runtime_error("the server is silent");
}

void Connection::flush_all() {
  for (flush(); !flushed(); flush()) sleep_until(POLLOUT);
}

void Connection::await_input() {
  sleep_until(POLLIN);
  receive();
}

void Connection::consume(std::string& rest, std::string_view bytes, Parser parse) {
  if (rest.empty()) {
    rest = bytes.substr((this->*parse)(bytes));
    return;
  }
  rest += bytes;
  rest.erase(0, (this->*parse)(rest));
}

std::size_t Connection::parse_frames(std::string_view bytes) {
  for (std::size_t at = 0;;) {
    const auto* frame = reinterpret_cast<const unsigned char*>(bytes.data() + at);
    const std::size_t left = bytes.size() - at;
    if (left < 2) return at;
    std::size_t size_at = 1;
    std::size_t header = dialect_.websocket ? 2 : 4;
    if (dialect_.websocket && frame[1] >= 126) {
      size_at = 2;
      header = frame[1] == 126 ? 4 : 10;
    }
    if (left < header) return at;
    std::size_t size = 0;
    for (std::size_t i = size_at; i < header; ++i) size = size << 8 | frame[i];
    if (left < header + size) return at;
    on_frame(frame[0], bytes.substr(at + header, size));
    at += header + size;
  }
}

void Connection::on_frame(unsigned first_byte, std::string_view body) {
  const unsigned kind = first_byte & (dialect_.websocket ? 15 : 7);
  const unsigned ping = dialect_.websocket ? kWebSocketPing : kRawSocketPing;
  const unsigned pong = ping + 1;
  if (kind == pong) return;
  if (kind == ping) {
    queue_frame(body, pong);
    flush();
  } else if (kind == kClose) {
    closed_ = true;
  } else if (dialect_.nats) {
    consume(unread_nats_, body, &Connection::parse_nats);
  } else if (dialect_.websocket && (first_byte & kFinal) == 0) {
    throw std::runtime_error("fragmented message");
  } else {
    on_wamp(dialect_.deflate && (first_byte & kDeflated) != 0 ? inflated(body) : body);
  }
}

std::size_t Connection::parse_nats(std::string_view bytes) {
  for (std::size_t at = 0;;) {
    const auto end = bytes.find('\n', at);
    if (end == std::string_view::npos) return at;
    const auto line = bytes.substr(at, end - at);
    if (line.starts_with("MSG")) {
      const auto size = static_cast<std::size_t>(std::atoi(line.data() + line.rfind(' ')));
      if (bytes.size() < end + 3 + size) return at;
      const auto body = bytes.substr(end + 1, size);
      if (!line.substr(4).starts_with(kNatsInbox)) {
        on_event(body);
      } else if (body.find("\"error\"") == std::string_view::npos) {
        ++replies_;
      } else {
        throw std::runtime_error("JetStream refused: " + std::string(body));
      }
      at = end + 3 + size;
      continue;
    }
    if (line.starts_with("PONG")) ++replies_;
    if (line.starts_with("+OK") && published_ > 0) ++acknowledged_;
    if (line.starts_with("-ERR")) throw std::runtime_error("nats-server: " + std::string(line));
    if (line.starts_with("PING")) {
      queue("PONG\r\n");
      flush();
    }
    at = end + 1;
  }
}

void Connection::on_wamp(std::string_view message) {
  switch (const int type = type_of(dialect_, message)) {
    case kEvent:
      on_event(message);
      break;
    case kWelcome:
      resumed_ = resumed_in(dialect_, message);
      ++replies_;
      break;
    case kChallenge:
      queue(authenticate_message(dialect_, token_));
      flush();
      break;
    case kSubscribed:
      ++replies_;
      break;
    case kPublished:
      ++acknowledged_;
      if (const auto found = handlers_.find(type); found != handlers_.end()) found->second(message);
      break;
    case kAbort:
    case kGoodbye:
      closed_ = true;
      break;
    default:
      if (const auto found = handlers_.find(type); found != handlers_.end())
        return found->second(message);
      throw std::runtime_error("unexpected message: " + std::string(message.substr(0, 200)));
  }
}

void Connection::on_event(std::string_view message) {
  const Stamp stamp(message);
  const std::uint64_t sequence = stamp.sequence();
  std::uint64_t& last = last_sequence_.at(stamp.publisher());
  misordered_ += sequence <= last ? 1 : 0;
  last = sequence;
  ++events_;
  if (latencies_ns_ == nullptr) return;
  latencies_ns_->push_back(
      static_cast<std::uint32_t>(std::min<std::uint64_t>(now_ns() - stamp.time_ns(), UINT32_MAX)));
}

}  // namespace wampload
