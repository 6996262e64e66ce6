// Reads one HTTP/1.1 request after another from a connection's bytes, without I/O. Not thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/expected.hpp"
#include "transports/io/input_buffer.hpp"

namespace spillway::transports {

// The parts of a request's head that the router acts on. A header that is absent is empty.
struct RequestHead {
  std::string method;
  std::string target;
  std::string host;
  std::optional<std::string> origin;
  std::string authorization;
  std::string content_type;
  std::string content_encoding;
  std::string forwarded_for;  // all such headers, as one list
  std::optional<std::string> idempotency_key;
  std::optional<std::uint64_t> content_length;  // unset for a chunked body
  bool expects_continue = false;
  bool keep_alive = false;
};

class RequestReader {
 public:
  struct Fault {
    enum class Kind : std::uint8_t { malformed, head_too_large, body_too_large };

    Kind kind;
    std::string cause;
  };

  explicit RequestReader(std::size_t max_body);
  ~RequestReader();

  // Both return how many bytes of `input` they have used. The first begins a new request, and uses
  // none until `input` holds its whole head. Nothing may be read after a fault.
  Expected<std::size_t, Fault> read_head(std::string_view input);
  Expected<std::size_t, Fault> read_body(std::string_view input, InputBuffer& body);

  const RequestHead& head() const { return head_; }
  // Whether the request has been read to its end.
  bool is_done() const;

 private:
  class Parser;

  Fault fault_of(bool is_too_large, const std::string& cause) const;

  std::size_t max_body_;
  RequestHead head_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace spillway::transports
