// Every system call on a client's socket, and TLS on top. None waits: each says what it would wait
// for. A stream is tied to no event loop, so it can move between threads; one thread at a time may
// use it.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "policy/descriptor.hpp"
#include "policy/peer_info.hpp"

namespace spillway::transports {

class TlsContext;
class TlsSession;

enum class Readiness : std::uint8_t { readable, writable };

struct IoResult {
  enum class Status : std::uint8_t { done, blocked, ended };

  bool done() const { return status == Status::done; }
  bool blocked() const { return status == Status::blocked; }
  bool ended() const { return status == Status::ended; }
  // Why the stream has ended.
  std::string cause() const;

  Status status = Status::done;
  Readiness waits_for = Readiness::readable;  // before the same call is worth making again
  int error = 0;                              // an errno; zero for the end of input
  std::size_t bytes = 0;
  const char* tls_failure = nullptr;
};

class ByteStream {
 public:
  enum class Family : std::uint8_t { tcp, unix_socket };

  ByteStream() = default;
  // `socket` is connected and non-blocking.
  ByteStream(Descriptor socket, Family family);

  int descriptor() const { return socket_.get(); }
  Family family() const { return family_; }
  // Null when there are none.
  std::shared_ptr<const policy::Credentials> credentials() const;

  // The next byte, which stays unread. Nothing if none has come.
  std::optional<char> peek() const;
  // From now on read() takes the router's part in the handshake, and all else is encrypted.
  void start_tls(const TlsContext& context);
  bool has_tls() const { return tls_ != nullptr; }
  // Whether the TLS handshake is done.
  bool has_secured() const;

  // Done means at least one byte. TLS uses half of `buffer` for itself, and needs 64 KiB or more.
  IoResult read(std::span<char> buffer) { return tls_ ? read_tls(buffer) : receive(buffer); }
  // The next read() would end the stream, though the socket may never become readable.
  bool end_is_unread() const { return tls_ && tls_has_ended(); }
  // Reads without decrypting.
  IoResult discard(std::span<char> buffer) { return receive(buffer); }

  // Done means that all `size` bytes of `parts` are in the kernel. Blocked, it has taken `bytes` of
  // them, and may owe the socket some of those. After a failure, read() yields what had already
  // come, and then ends.
  IoResult write(std::span<iovec> parts, std::size_t size) {
    return tls_ ? write_tls(parts, size) : send(parts, size);
  }
  bool owes() const { return tls_ && tls_owes(); }
  // Sends what is owed.
  IoResult flush() { return tls_ ? flush_tls() : IoResult{}; }
  IoResult end_output();

  // The kernel normally holds little that is unsent. This lets it take as much as it will.
  void widen_output();

  bool has_unsent() const;
  bool has_unread() const;

 private:
  struct Free {
    void operator()(TlsSession* session) const;
  };

  IoResult receive(std::span<char> buffer);
  IoResult send(std::span<iovec> parts, std::size_t size);
  void end_both_ways();

  // In byte_stream_tls.cpp.
  IoResult read_tls(std::span<char> buffer);
  IoResult write_tls(std::span<iovec> parts, std::size_t size);
  IoResult flush_tls();
  bool tls_has_ended() const;
  bool tls_owes() const;

  Descriptor socket_;
  Family family_ = Family::tcp;
  // TLS has answered the client by itself. Reading waits for that to go, lest answers pile up.
  bool owes_answer_ = false;
  std::unique_ptr<TlsSession, Free> tls_;
};

}  // namespace spillway::transports
