// Every system call on a client's socket. None waits: each says what it would wait for. A stream
// is tied to no event loop, so it can move between threads; one thread at a time may use it.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "policy/descriptor.hpp"
#include "policy/peer_info.hpp"

namespace spillway::transports {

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
};

class ByteStream {
 public:
  enum class Family : std::uint8_t { tcp, unix_socket };

  ByteStream() = default;
  // `socket` is connected and non-blocking.
  ByteStream(Descriptor socket, Family family);

  int descriptor() const { return socket_.get(); }
  // Null when there are none.
  std::shared_ptr<const policy::Credentials> credentials() const;

  // Done means at least one byte.
  IoResult read(std::span<char> buffer);
  // Done means all `size` bytes of `parts`; blocked, any fewer. After a failure, read() yields what
  // had already come, and then ends.
  IoResult write(std::span<iovec> parts, std::size_t size);
  void end_output();

  // The kernel normally holds little that is unsent. This lets it take as much as it will.
  void widen_output();

  bool has_unsent() const;
  bool has_unread() const;

 private:
  Descriptor socket_;
  Family family_ = Family::tcp;
};

}  // namespace spillway::transports
