// Puts frames on a byte stream in few system calls, and remembers what it still owes that stream.
// One thread at a time.
#pragma once

#include <span>
#include <string>

#include "transports/byte_stream.hpp"
#include "transports/framing.hpp"
#include "wamp/frame.hpp"

namespace spillway::transports {

class FrameWriter {
 public:
  struct Written {
    std::size_t frames = 0;  // sent or begun
    IoResult io;             // done only if nothing is left or owed
  };

  explicit FrameWriter(Framing framing) : framing_(framing) {}

  // Sends what is owed, and then as many of `frames` as fit. `scratch` lasts for the call.
  Written write(ByteStream& stream, std::span<const FrameRef> frames, std::span<char> scratch);
  // Sends what is owed: the rest of a begun frame, and then the urgent bytes.
  IoResult flush(ByteStream& stream);
  bool owes() const { return begun_ != nullptr || !urgent_.empty(); }

  // Urgent bytes go after the begun frame, and ahead of any other.
  void add_urgent(const FrameHeader& header, std::string_view payload);
  void add_urgent_message(std::string_view message);
  // Those that are not under way yet.
  std::size_t urgent_size() const { return urgent_.size(); }
  void forget_urgent() { std::string().swap(urgent_); }

 private:
  FrameHeader header_for(std::size_t size) const;
  Written write_batch(ByteStream& stream, std::span<const FrameRef> frames,
                      std::span<char> scratch);
  std::size_t note_partial_write(std::span<const FrameRef> frames, std::size_t sent);
  IoResult finish_begun(ByteStream& stream);

  std::string urgent_;
  FrameRef begun_;
  std::size_t begun_sent_ = 0;  // counts the header too
  FrameHeader begun_header_;
  Framing framing_;
};

}  // namespace spillway::transports
