// The TLS paths of ByteStream.
#include <algorithm>
#include <array>
#include <cerrno>

#include "transports/io/byte_stream.hpp"
#include "transports/tls/tls_session.hpp"

namespace spillway::transports {
namespace {

using Status = IoResult::Status;

constexpr std::size_t kRecordSize = TlsSession::kRecordSize;
// How much is encrypted per system call, and so the most that a blocked stream buffers.
constexpr std::size_t kChunkSize = 4 * kRecordSize;
constexpr std::size_t kChunkOverhead = 256;

// Splits scattered buffers into full TLS records, copying only the records that span buffers.
class RecordSplitter {
 public:
  explicit RecordSplitter(std::span<const iovec> parts) : parts_(parts) {}  // NOLINT(*-member-init)

  // The view lasts until the next call.
  std::string_view next(std::size_t size) {
    const std::string_view first = take(size);
    if (first.size() == size) return first;
    std::size_t have = first.copy(joined_.data(), size);
    while (have < size) have += take(size - have).copy(&joined_[have], size - have);
    return {joined_.data(), size};
  }

 private:
  std::string_view take(std::size_t max_size) {
    while (part_.empty()) {
      part_ = {static_cast<const char*>(parts_.front().iov_base), parts_.front().iov_len};
      parts_ = parts_.subspan(1);
    }
    const std::string_view taken = part_.substr(0, max_size);
    part_.remove_prefix(taken.size());
    return taken;
  }

  std::span<const iovec> parts_;
  std::string_view part_;
  std::array<char, kRecordSize> joined_;
};

IoResult end_of(const TlsSession& tls) {
  return {.status = Status::ended,
          .tls_fault = tls.fault(),
          .error = tls.failure() == nullptr ? 0 : EPROTO,
          .tls_failure = tls.failure()};
}

}  // namespace

void ByteStream::TlsSessionDeleter::operator()(TlsSession* session) const { delete session; }

void ByteStream::start_tls(const TlsContext& context) { tls_.reset(new TlsSession(context)); }

void ByteStream::start_tls(const TlsContext& context, const std::string& host) {
  tls_.reset(new TlsSession(context, host));
  std::array<char, 1> unused{};
  tls_->decrypt({}, unused);  // queues the ClientHello
  tls_reply_pending_ = true;
}

bool ByteStream::is_tls_established() const { return tls_ && tls_->is_established(); }
bool ByteStream::tls_has_ended() const { return tls_->input_has_ended(); }
bool ByteStream::tls_has_pending_output() const { return !tls_->output().empty(); }

// Decrypts everything received at once, so that at most a partial record stays in OpenSSL.
IoResult ByteStream::read_tls(std::span<char> buffer) {
  if (tls_->input_has_ended()) return end_of(*tls_);
  if (tls_reply_pending_) {
    if (const IoResult io = flush_tls(); io.blocked()) return io;
  }
  const std::span<char> received = buffer.last(buffer.size() / 2 - kRecordSize);
  const IoResult io = receive(received);
  if (!io.done()) return io;

  const std::size_t unsent = tls_->output().size();
  const std::size_t size =
      tls_->decrypt({received.data(), io.bytes}, buffer.first(buffer.size() - received.size()));
  if (tls_->output().size() > unsent) tls_reply_pending_ = flush_tls().blocked();
  if (size == 0 && tls_->input_has_ended()) return end_of(*tls_);
  return {.status = size == 0 ? Status::blocked : Status::done,
          .waits_for = tls_reply_pending_ ? Readiness::writable : Readiness::readable,
          .bytes = size};
}

IoResult ByteStream::write_tls(std::span<iovec> parts, std::size_t size) {
  RecordSplitter splitter(parts);
  std::size_t taken = 0;
  IoResult io = flush_tls();
  while (io.done() && taken < size) {
    const std::size_t chunk = std::min(size - taken, kChunkSize);
    tls_->output().reserve(chunk + kChunkOverhead);
    for (std::size_t at = 0; at < chunk; at += kRecordSize) {
      if (tls_->encrypt(splitter.next(std::min(chunk - at, kRecordSize)))) continue;
      shutdown_both();
      return {.status = Status::ended, .error = EPROTO, .tls_failure = tls_->failure()};
    }
    io = flush_tls();
    if (!io.ended()) taken += chunk;
  }
  io.bytes = taken;
  return io;
}

IoResult ByteStream::flush_tls() {
  std::string& output = tls_->output();
  if (output.empty()) return {};
  iovec part{output.data(), output.size()};
  IoResult io = send({&part, 1}, output.size());
  if (io.blocked()) {
    output.erase(0, io.bytes);
  } else {
    std::string().swap(output);
    tls_reply_pending_ = false;
  }
  io.bytes = 0;
  return io;
}

}  // namespace spillway::transports
