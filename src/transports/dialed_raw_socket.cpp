// The client's side of WAMP's raw socket framing, over TCP or a Unix socket.
#include "transports/dialed_connection.hpp"
// The header above goes first, for Boost 1.74.
#include <algorithm>
#include <array>
#include <boost/asio/read.hpp>
#include <cstdint>

#include "wamp/serializer.hpp"

namespace spillway::transports {
namespace {

namespace asio = boost::asio;

constexpr unsigned kMagic = 0x7F;
constexpr unsigned kLargestLength = 0xF0;  // 16 MiB
constexpr std::size_t kHeaderSize = 4;
constexpr std::size_t kReadSize = std::size_t{64} << 10;

// A header's first byte is RRRRXTTT: reserved bits, the 25th bit of the length, and the type.
constexpr unsigned kReservedBits = 0xF0;
constexpr unsigned kExtraLengthBit = 0x08;
constexpr unsigned kTypeBits = 0x07;
enum FrameType : std::uint8_t { kMessage, kPing, kPong };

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

unsigned byte_at(std::string_view bytes, std::size_t index) {
  return static_cast<unsigned char>(bytes[index]);
}

class DialedRawSocket final : public DialedConnection {
 public:
  std::size_t max_message() const override { return max_message_; }

 private:
  std::optional<Failure> shake_hands(const Url& /*url*/, Serializer serializer,
                                     Instant deadline) override {
    const auto code = static_cast<unsigned>(wamp::index_of(serializer) + 1);
    stage_header({kMagic, kLargestLength | code, 0, 0});
    flush();
    buffer_.resize(kHeaderSize);
    const ErrorCode error = complete(
        deadline, [this](auto done) { asio::async_read(socket(), asio::buffer(buffer_), done); });
    if (error) return Failure{"no answer to the raw socket handshake: " + error.message()};
    if (byte_at(buffer_, 0) != kMagic) return Failure{"it is not a WAMP raw socket"};
    const unsigned high = byte_at(buffer_, 1) >> 4U;
    const unsigned low = byte_at(buffer_, 1) & 0x0FU;
    if (low == 0) return Failure{refusal(high)};
    if (low != code) return Failure{"the router answered with another serializer"};
    max_message_ = std::size_t{512} << high;
    return std::nullopt;
  }

  void read() override {
    buffer_.resize(std::max(kReadSize, awaited_));
    if (buffer_.capacity() > 4 * buffer_.size()) buffer_.shrink_to_fit();
    socket().async_read_some(asio::buffer(buffer_) + filled_,
                             [this](const ErrorCode& error, std::size_t size) {
                               if (error) return end(error);
                               filled_ += size;
                               split();
                             });
  }

  void split() {
    std::string_view rest(buffer_.data(), filled_);
    awaited_ = 0;
    while (rest.size() >= kHeaderSize) {
      const unsigned first = byte_at(rest, 0);
      const unsigned type = first & kTypeBits;
      if ((first & kReservedBits) != 0 || type > kPong) {
        return end(std::string("the router sent a malformed raw socket frame"));
      }
      const std::size_t size = (first & kExtraLengthBit) << 21U | byte_at(rest, 1) << 16U |
                               byte_at(rest, 2) << 8U | byte_at(rest, 3);
      if (rest.size() < kHeaderSize + size) {
        awaited_ = kHeaderSize + size;
        break;
      }
      const std::string_view payload = rest.substr(kHeaderSize, size);
      if (type == kMessage) received(payload);
      if (type == kPing) {
        stage_frame(kPong, payload);
        flush();
      }
      rest.remove_prefix(kHeaderSize + size);
    }
    if (rest.data() != buffer_.data()) std::ranges::copy(rest, buffer_.begin());
    filled_ = rest.size();
    deliver();
  }

  void frame(const std::vector<FrameRef>& batch) override {
    for (const FrameRef& message : batch) stage_frame(kMessage, message->bytes());
    framed();
  }

  void say_last() override { hang_up(); }

  void stage_frame(FrameType type, std::string_view payload) {
    const auto size = static_cast<unsigned>(payload.size());
    stage_header({type | (size >> 21U & kExtraLengthBit), size >> 16U, size >> 8U, size});
    stage(payload);
  }

  void stage_header(const std::array<unsigned, kHeaderSize>& values) {
    std::array<char, kHeaderSize> header{};
    std::ranges::transform(values, header.begin(),
                           [](unsigned value) { return static_cast<char>(value & 0xFFU); });
    stage({header.data(), header.size()});
  }

  std::size_t max_message_ = 0;
  std::string buffer_;
  std::size_t filled_ = 0;
  std::size_t awaited_ = 0;  // the size of the frame that is only partly here
};

}  // namespace

std::unique_ptr<DialedConnection> make_dialed_raw_socket() {
  return std::make_unique<DialedRawSocket>();
}

}  // namespace spillway::transports
