// WebSocket frames and batches, against a simple model of RFC 6455. The input is the kind of
// message, the size limit, the size of a read, and then the stream.
#include <boost/locale/utf.hpp>
#include <optional>

#include "fuzz/frames.hpp"
#include "transports/websocket/batch_reader.hpp"
#include "transports/wire_bytes.hpp"

namespace spillway::fuzz::websocket {
namespace {

using transports::Framing;

bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const auto* at = text.begin(); at != text.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(at, text.end()))) return false;
  }
  return true;
}

FoundFrame closing(const std::string& payload) {
  if (payload.empty()) return {FoundKind::close};
  Input input(payload);
  const std::uint64_t code = take_number(input, 2);
  const bool is_reserved = code == 1004 || code == 1005 || code == 1006;
  const bool is_known = (code >= 1000 && code <= 1014) || (code >= 3000 && code <= 4999);
  if (payload.size() < 2 || is_reserved || !is_known) return fault(CloseCode::protocol_error);
  if (!is_utf8(input.rest())) return fault(CloseCode::invalid_text);
  return {FoundKind::close, std::string(input.rest()), static_cast<CloseCode>(code)};
}

class Model {
 public:
  Model(std::string_view stream, bool is_text, std::size_t max_message)
      : input_(stream), is_text_(is_text), max_message_(max_message) {
    while (input_.rest().size() >= 2 && take_frame()) {
    }
  }

  std::vector<FoundFrame> found;

 private:
  bool add(FoundFrame frame) {
    found.push_back(std::move(frame));
    return found.back().kind != FoundKind::fault && found.back().kind != FoundKind::close;
  }

  // Returns false at the end of the stream, or after a close or a fault.
  bool take_frame() {
    const std::size_t first = input_.byte();
    const std::size_t second = input_.byte();
    const std::size_t opcode = first % 16;
    const bool is_final = first >= 128;
    const bool is_control = opcode >= 8;
    std::uint64_t length = second % 128;
    if (first % 128 >= 16 || second < 128 || opcode % 8 > 2 ||
        (is_control ? !is_final || length > 125 : (opcode == 0) != message_.has_value())) {
      return add(fault(CloseCode::protocol_error));
    }
    if (opcode == (is_text_ ? 2 : 1)) return add(fault(CloseCode::unsupported_data));
    if (length > 125) {
      const std::size_t width = length == 126 ? 2 : 8;
      if (input_.rest().size() < width) return false;
      length = take_number(input_, width);
      if (length < (width == 2 ? 126 : 65536) || length >> 63 != 0) {
        return add(fault(CloseCode::protocol_error));
      }
    }
    if (!is_control && (message_ ? message_->size() : 0) + length > max_message_) {
      return add(fault(CloseCode::too_large));
    }
    if (input_.rest().size() < 4 + length) return false;
    const std::string_view mask = input_.take(4);
    std::string payload(input_.take(length));
    for (std::size_t at = 0; at < length; ++at) {
      payload[at] = static_cast<char>(payload[at] ^ mask[at % 4]);
    }
    if (opcode == 8) return add(closing(payload));
    if (is_control) return add({opcode == 9 ? FoundKind::ping : FoundKind::pong, payload});
    return take_data(payload, is_final);
  }

  bool take_data(const std::string& payload, bool is_final) {
    std::string whole = std::exchange(message_, std::nullopt).value_or("") + payload;
    if (!is_final) {
      message_ = std::move(whole);
      return true;
    }
    if (is_text_ && !is_utf8(whole)) return add(fault(CloseCode::invalid_text));
    return add({FoundKind::message, std::move(whole)});
  }

  Input input_;
  bool is_text_;
  std::size_t max_message_;
  std::optional<std::string> message_;  // its fragments so far
};

void check_batch(Framing framing, std::string_view batch) {
  const bool is_text = framing == Framing::websocket_text;
  transports::BatchReader reader(framing);
  std::optional<ExactCopy> copy(batch);
  std::string joined;
  auto message = reader.first_of(copy->view());
  for (; message.kind == FoundKind::message; message = reader.next()) {
    if (!is_text) joined += test::big_endian(message.payload.size(), 4);
    joined += message.payload;
    if (is_text) joined += reader.separator();
    reader.keep_rest();
    copy.reset();
  }
  require(batch.starts_with(joined), "a batch's messages are its bytes, in order");
  require((message.kind == FoundKind::fault) == (batch.empty() || joined != batch),
          "a batch is refused exactly if it is empty or has bytes left over");
}

void run(std::string_view bytes) {
  Input input(bytes);
  const bool is_text = input.flag();
  const std::size_t max_message = input.one_of(std::array<std::size_t, 4>{1 << 20, 512, 126, 9});
  const std::size_t piece_size = 1 + input.byte();
  const Framing framing = is_text ? Framing::websocket_text : Framing::websocket_binary;

  const Model model(input.rest(), is_text, max_message);
  require_frames(model.found, framing, max_message, input.rest(), piece_size);
  for (const FoundFrame& frame : model.found) {
    if (frame.kind == FoundKind::message) check_batch(framing, frame.payload);
  }
}

Seeds seeds() {
  using test::client_frame;
  const std::string text = test::octets({1, 0, 2});
  const std::string binary = test::octets({0, 1, 6});
  return {
      text + client_frame(test::kText, "[1,\"\xc3\xa9\"]\x1e[2]\x1e") +
          client_frame(test::kClose,
                       "\x03\xe8"
                       "bye"),
      text + client_frame(1, "\xf0\x9f") + client_frame(test::kPing, "there?") +
          client_frame(0, "") + client_frame(test::kFinal, "\x98\x80\x18"),
      text + client_frame(test::kText, test::letters(300) + "\xe2\x82\xac" + test::letters(70)),
      binary + client_frame(test::kBinary, test::big_endian(130, 4) + test::letters(130)) +
          client_frame(test::kPong, "") + client_frame(test::kClose, ""),
      binary + client_frame(2, test::letters(500)) + client_frame(test::kFinal, test::letters(13)),
      binary + test::websocket_header(test::kBinary, 70'000, 0x80),
  };
}

const Target kTarget("websocket", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::websocket
