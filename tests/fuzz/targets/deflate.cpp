// The input is read as a list of extensions, as a compressed message, and as a message to compress.
#include "transports/websocket/deflate.hpp"

#include "fuzz/target.hpp"

namespace spillway::fuzz::deflate {
namespace {

using namespace transports;

constexpr std::size_t kLimit = 100'000;

void run(std::string_view bytes) {
  const auto agreed = negotiate_deflate(ExactCopy(bytes).view());
  require(!agreed || negotiate_deflate(agreed->response)->window_bits == agreed->window_bits,
          "the response names the window that the router keeps to");

  InputBuffer out;
  const ParsedFrame frame = inflate_message(ExactCopy(bytes).view(), kLimit, out);
  require(out.size() <= kLimit, "nothing is inflated past the limit");
  require(frame.kind == ParsedFrame::Kind::fault || frame.payload.size() == out.size(),
          "a payload is a message or a fault");

  const std::string message = std::string(bytes) + std::string(bytes) + std::string(512, ' ');
  if (const FrameRef payload = deflate_message(message, kMinDeflateWindowBits)) {
    out.clear();
    require(inflate_message(payload->bytes(), message.size(), out).payload == message,
            "a message reads back, whatever the stream has read before");
  }
}

Seeds seeds() {
  return {"x; a, permessage-deflate; server_max_window_bits=\"10\"; client_max_window_bits",
          std::string(deflate_message(std::string(90'000, 'x'), kMaxDeflateWindowBits)->bytes()),
          std::string("\x01\x02\x00\xfd\xffhi\x00", 8)};
}

const Target kTarget("deflate", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::deflate
