// A checkpoint is a frame that travels in order with a client's messages, and that a transport
// sends as a PING. The PONG returns its bytes, which proves that the client has read all before it.
#pragma once

#include <boost/endian/buffers.hpp>
#include <optional>

#include "base/text.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::policy {

inline FrameRef make_checkpoint(std::uint64_t number) {
  const boost::endian::big_uint64_buf_t bytes(number);
  return Frame::copy_of({reinterpret_cast<const char*>(bytes.data()), sizeof bytes},
                        {FrameKind::checkpoint});
}

// Empty for the bytes of any other PONG.
inline std::optional<std::uint64_t> checkpoint_in(std::string_view bytes) {
  if (bytes.size() != sizeof(std::uint64_t)) return std::nullopt;
  return read_big_endian(bytes);
}

}  // namespace spillway::policy
