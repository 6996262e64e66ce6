// The raw socket's handshake and frames, against a simple model of the WAMP specification. The
// input is the size limit, the size of a read, and then all that the client sends.
#include "fuzz/frames.hpp"
#include "transports/handshake.hpp"
#include "transports/wire_bytes.hpp"

namespace spillway::fuzz::raw_socket {
namespace {

constexpr std::size_t kMaxSize = std::size_t{1} << 24;

std::vector<FoundFrame> model(std::string_view stream, std::size_t max_message) {
  std::vector<FoundFrame> found;
  for (Input input(stream); input.rest().size() >= 4;) {
    const std::size_t first = input.byte();
    const std::size_t length = first / 8 * kMaxSize + take_number(input, 3);
    const bool is_reserved = first >= 16 || first % 8 > 2;
    if (is_reserved || length > max_message) {
      found.push_back(fault(is_reserved ? CloseCode::protocol_error : CloseCode::too_large));
      break;
    }
    if (input.rest().size() < length) break;
    found.push_back({std::array{FoundKind::message, FoundKind::ping, FoundKind::pong}[first % 8],
                     std::string(input.take(length))});
  }
  return found;
}

void check_answer(const transports::HandshakeResult& answer, std::string_view sent,
                  std::size_t max_message) {
  Input request(sent);
  const bool has_magic = request.byte() == 0x7f;
  const std::size_t requested = request.byte();
  const std::size_t serializer = requested % 16;
  const bool is_valid = has_magic && serializer >= 1 && serializer <= 3 && !request.empty() &&
                        take_number(request, 2) == 0;
  require(answer.negotiated.has_value() == is_valid, "exactly the valid handshakes are accepted");
  require(answer.cause.empty() == is_valid, "a refusal names its cause");
  if (!has_magic) return;

  Input reply(answer.reply);
  require(answer.reply.size() == 4 && reply.byte() == 0x7f, "the reply is a handshake");
  const std::size_t granted = reply.byte();
  require(take_number(reply, 2) == 0, "the reply has no reserved bit set");
  if (!is_valid) return require(granted % 16 == 0 && granted != 0, "a refusal has an error code");

  const transports::NegotiatedOptions& negotiated = *answer.negotiated;
  require(granted % 16 == serializer &&
              negotiated.serializer == std::array{Serializer::json, Serializer::msgpack,
                                                  Serializer::cbor}[serializer - 1],
          "the serializer is the client's");
  require(negotiated.max_outgoing == std::size_t{512} << (requested / 16),
          "the client's limit is noted");
  require(negotiated.max_incoming == std::size_t{512} << (granted / 16),
          "our limit is the announced");
  require(negotiated.max_incoming <= max_message &&
              (2 * negotiated.max_incoming > max_message || negotiated.max_incoming == kMaxSize),
          "the announced limit is the largest that the setting allows");
  require(answer.request_size == 4, "the frames start after four bytes");
}

void run(std::string_view bytes) {
  Input input(bytes);
  const std::size_t max_message =
      input.one_of(std::array<std::size_t, 5>{kMaxSize, 512, 1023, 1024, 1 << 30});
  const std::size_t piece_size = 1 + input.byte();
  const std::string_view sent = input.rest();

  const auto answer = transports::handle_raw_socket_handshake(sent, max_message);
  require(answer || sent.size() < 4, "four bytes get an answer");
  if (!answer) return;
  check_answer(*answer, sent, max_message);
  for (std::size_t size = 0; size <= 4; ++size) {
    const auto early = transports::handle_raw_socket_handshake(
        ExactCopy(sent.substr(0, size)).view(), max_message);
    require(!early || (early->reply == answer->reply && early->cause == answer->cause),
            "further bytes do not change an answer");
  }
  if (!answer->negotiated) return;
  const std::size_t limit = answer->negotiated->max_incoming;
  const std::string_view stream = sent.substr(4);
  require_frames(model(stream, limit), answer->negotiated->framing, limit, stream, piece_size);
}

Seeds seeds() {
  using test::octets;
  using test::raw_frame;
  return {
      octets({0, 2}) + test::raw_handshake() + raw_frame("[1]") + raw_frame("there?", 1) +
          raw_frame("", 2),
      octets({1, 40, 0x7f, 0x02, 0, 0}) + raw_frame(test::letters(512)) +
          raw_frame(test::letters(513)),
      octets({4, 0, 0x7f, 0x33, 0, 0, 8, 0, 0, 0}),
      octets({0, 0, 0x7f, 0xf9, 0, 0}),
      octets({0, 0}) + "GET / HTTP/1.1\r\n",
  };
}

const Target kTarget("raw_socket", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::raw_socket
