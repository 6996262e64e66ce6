// An outgoing connection during its handshakes: a ByteStream whose calls block until one deadline.
// Past the deadline they end with ETIMEDOUT. Not thread-safe.
#pragma once

#include <poll.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/expected.hpp"
#include "base/timers.hpp"
#include "transports/io/byte_stream.hpp"
#include "transports/url.hpp"

namespace spillway::transports {

constexpr short poll_event(Readiness readiness) {
  return readiness == Readiness::readable ? short{POLLIN} : short{POLLOUT};
}
// The milliseconds left, for poll().
int poll_timeout(Instant deadline);
// Returns whether the socket became ready before the deadline.
bool wait_for(int descriptor, Readiness readiness, Instant deadline);

class BlockingStream {
 public:
  explicit BlockingStream(Instant deadline = {}, ByteStream stream = {})
      : deadline_(deadline), stream_(std::move(stream)) {}

  // Opens the TCP or Unix socket, without TLS.
  std::optional<Failure> connect(const Url& url);
  // Performs the client's side of the TLS handshake. Plain text that came before it is discarded.
  IoResult start_tls(const TlsContext& context, const std::string& host);
  // A failure is left for receive() to report, because the peer may have sent the reason.
  void send(std::string_view bytes);
  // Appends at least one byte to received(), unless the stream ends.
  IoResult receive();

  std::string& received() { return received_; }
  ByteStream& stream() { return stream_; }

 private:
  // Reads until `is_done()` holds.
  template <class Predicate>
  IoResult receive_until(Predicate is_done);

  Instant deadline_;
  ByteStream stream_;
  std::string received_;
};

}  // namespace spillway::transports
