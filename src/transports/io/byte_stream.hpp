// Non-blocking I/O on a connected socket, with optional TLS. A call that would block returns the
// readiness to wait for. A stream is not tied to an event loop, so it can move between threads, but
// only one may use it at a time.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "policy/peer_info.hpp"
#include "transports/io/framing.hpp"

namespace spillway::transports {

class TlsContext;
class TlsSession;

enum class Readiness : std::uint8_t { readable, writable };

// The TLS failures that call for different remedies.
enum class TlsFault : std::uint8_t { other, untrusted_certificate, not_tls, alert_received };

struct IoResult {
  enum class Status : std::uint8_t { done, blocked, ended };

  bool done() const { return status == Status::done; }
  bool blocked() const { return status == Status::blocked; }
  bool ended() const { return status == Status::ended; }
  // Why the stream has ended.
  std::string cause(std::string_view peer = "client") const;

  Status status = Status::done;
  Readiness waits_for = Readiness::readable;  // what to wait for before retrying
  TlsFault tls_fault = TlsFault::other;
  int error = 0;  // an errno; zero for the end of input
  std::size_t bytes = 0;
  const char* tls_failure = nullptr;
};

class ByteStream {
 public:
  enum class Family : std::uint8_t { tcp, unix_socket };

  // The least that read() needs with TLS, which uses half of the buffer as scratch space.
  static constexpr std::size_t kMinReadBuffer = std::size_t{64} << 10;

  ByteStream() = default;
  // `socket` is connected and non-blocking.
  ByteStream(Descriptor socket, Family family, Role role = Role::server);

  int descriptor() const { return socket_.get(); }
  Family family() const { return family_; }
  // Returns null if the peer has no credentials.
  std::shared_ptr<const policy::Credentials> credentials() const;

  // Copies what has arrived, without decrypting or consuming it.
  IoResult peek(std::span<char> buffer) const;
  // After this, read() performs the server's side of the TLS handshake, and all data is encrypted.
  void start_tls(const TlsContext& context);
  // Likewise for the client's side, which accepts only a certificate for `host`.
  void start_tls(const TlsContext& context, const std::string& host);
  bool has_tls() const { return tls_ != nullptr; }
  bool is_tls_established() const;

  // Status `done` means that at least one byte was read.
  IoResult read(std::span<char> buffer) { return tls_ ? read_tls(buffer) : receive(buffer); }
  // Whether the next read() would report the end, even though the socket may never become readable.
  bool has_buffered_eof() const { return tls_ && tls_has_ended(); }
  // Reads without decrypting.
  IoResult discard(std::span<char> buffer) { return receive(buffer); }

  // Status `done` means that all `size` bytes of `parts` are in the kernel. With `blocked`, the
  // stream has accepted `bytes` of them, and some of those may still be pending. After a failure,
  // read() returns what had already arrived, and then ends.
  IoResult write(std::span<iovec> parts, std::size_t size) {
    return tls_ ? write_tls(parts, size) : send(parts, size);
  }
  IoResult write(std::string_view bytes) {
    iovec part{const_cast<char*>(bytes.data()), bytes.size()};
    return write({&part, 1}, bytes.size());
  }
  bool has_pending_output() const { return tls_ && tls_has_pending_output(); }
  // Sends pending output.
  IoResult flush() { return tls_ ? flush_tls() : IoResult{}; }
  IoResult shutdown_output();

  // Lets the kernel buffer as much unsent data as it allows. Normally it is kept small.
  void maximize_send_buffer();

  bool has_unsent() const;
  // At least the bytes that the peer's kernel has not acknowledged, or a Unix peer has not read.
  std::size_t unacknowledged() const;
  bool has_unread() const;

 private:
  struct TlsSessionDeleter {
    void operator()(TlsSession* session) const;
  };

  IoResult receive(std::span<char> buffer, int flags = 0) const;
  IoResult send(std::span<iovec> parts, std::size_t size);
  void shutdown_both();

  // In byte_stream_tls.cpp.
  IoResult read_tls(std::span<char> buffer);
  IoResult write_tls(std::span<iovec> parts, std::size_t size);
  IoResult flush_tls();
  bool tls_has_ended() const;
  bool tls_has_pending_output() const;

  Descriptor socket_;
  Family family_ = Family::tcp;
  // TLS has generated a reply of its own. Reading waits until it is sent, so that replies cannot
  // accumulate.
  bool tls_reply_pending_ = false;
  std::unique_ptr<TlsSession, TlsSessionDeleter> tls_;
};

}  // namespace spillway::transports
