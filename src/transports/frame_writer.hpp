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

  explicit FrameWriter(Framing framing, bool batched = false)
      : framing_(framing), batched_(batched) {}

  // For batches of text. It must not change once a message has been sent.
  void separate_with(char separator) { separator_ = separator; }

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
  // What goes around a message that is sent by itself.
  FrameHeader lone_header_for(std::size_t size) const;
  std::string_view lone_trailer() const;
  void begin(FrameRef frame, const FrameHeader& header, std::size_t sent);
  Written write_separately(ByteStream& stream, std::span<const FrameRef> frames,
                           std::span<char> scratch);
  Written write_batched_message(ByteStream& stream, std::span<const FrameRef> frames,
                                std::span<char> scratch);
  Written write_batch_of_one(ByteStream& stream, const FrameRef& frame);
  std::size_t note_partial_write(std::span<const FrameRef> frames, std::size_t sent);
  IoResult finish_begun(ByteStream& stream);

  std::string urgent_;
  FrameRef begun_;
  std::size_t begun_sent_ = 0;  // counts the header and the trailer too
  FrameHeader begun_header_;    // empty where the frame holds bytes that are framed already
  Framing framing_;
  bool batched_;
  char separator_ = kBatchSeparator;
};

}  // namespace spillway::transports
