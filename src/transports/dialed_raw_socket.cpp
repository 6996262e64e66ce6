// The client's side of WAMP's raw socket framing, over TCP or a Unix socket.
#include "transports/dialed_connection.hpp"
// The header above goes first, for Boost 1.74.
#include <array>
#include <boost/asio/read.hpp>

#include "transports/frame_reader.hpp"
#include "transports/handshake.hpp"
#include "wamp/serializer.hpp"

namespace spillway::transports {
namespace {

namespace asio = boost::asio;
using Type = RawSocketCodec::Type;

constexpr unsigned kLargestLength = 0xF0;  // 16 MiB
constexpr std::size_t kReadSize = std::size_t{64} << 10;

std::string refusal(unsigned code) {
  switch (code) {
    case 1:
      return "the router does not support the serializer";
    case 2:
      return "the router does not accept the message size";
    case 4:
      return "the router has reached its limit of connections";
    default:
      return "the router refused the handshake with code " + std::to_string(code);
  }
}

class DialedRawSocket final : public DialedConnection {
 public:
  std::size_t max_message() const override { return max_message_; }

 private:
  std::optional<Failure> shake_hands(const Url& /*url*/, Serializer serializer,
                                     Instant deadline) override {
    const auto code = static_cast<unsigned>(wamp::index_of(serializer) + 1);
    const std::array<char, 4> request{kRawSocketMagic, static_cast<char>(kLargestLength | code)};
    stage({request.data(), request.size()});
    flush();
    const ErrorCode error = complete(
        deadline, [this](auto done) { asio::async_read(*this, asio::buffer(answer_), done); });
    if (error) return Failure{"no answer to the raw socket handshake: " + describe(error)};
    if (answer_[0] != kRawSocketMagic) return Failure{"it is not a WAMP raw socket"};
    const unsigned high = answer_[1] >> 4U;
    const unsigned low = answer_[1] & 0x0FU;
    if (low == 0) return Failure{refusal(high)};
    if (low != code) return Failure{"the router answered with another serializer"};
    max_message_ = std::size_t{512} << high;
    return std::nullopt;
  }

  void read() override {
    async_read_some(asio::buffer(buffer_), [this](const ErrorCode& error, std::size_t size) {
      if (error) return end(error);
      split({buffer_.data(), size});
    });
  }

  void split(std::span<char> input) {
    using Kind = Incoming::Kind;
    for (Incoming next; (next = reader_.next(input)).kind != Kind::incomplete;) {
      if (next.kind == Kind::fault) {
        return end("the router broke the framing: " + std::string(next.payload));
      }
      if (next.kind == Kind::message) received(next.payload);
      if (next.kind == Kind::ping) {
        stage_frame(Type::pong, next.payload);
        flush();
      }
    }
    deliver();
  }

  void frame(const std::vector<FrameRef>& batch) override {
    for (const FrameRef& message : batch) stage_frame(Type::message, message->bytes());
    framed();
  }

  void say_last() override { hang_up(); }

  void stage_frame(Type type, std::string_view payload) {
    stage(RawSocketCodec::header(type, payload.size()).view());
    stage(payload);
  }

  std::array<unsigned char, 4> answer_{};
  std::size_t max_message_ = 0;
  FrameReader reader_{Framing::raw_socket, RawSocketCodec::kLargestMessage};
  std::array<char, kReadSize> buffer_{};
};

}  // namespace

std::unique_ptr<DialedConnection> make_dialed_raw_socket() {
  return std::make_unique<DialedRawSocket>();
}

}  // namespace spillway::transports
