#include "wamp/messages/frame.hpp"

#include <new>

#include "base/short_text.hpp"
#include "wamp/messages/frame_pool.hpp"

namespace spillway {
namespace {

constexpr std::size_t kAllocatorOverhead = 16;

}  // namespace

Frame::Frame(std::size_t size, const FrameLabel& label)
    : subscription_(label.subscription),
      publication_(label.publication),
      size_(static_cast<std::uint32_t>(size)),
      pattern_size_(static_cast<std::uint16_t>(label.pattern.size())),
      topic_size_(static_cast<std::uint16_t>(label.topic.size())),
      stream_size_(static_cast<std::uint16_t>(label.stream.size())),
      kind_(label.kind) {
  char* out = copy_short(data() + size_, {label.pattern.data(), pattern_size_});
  if (topic_size_ != 0) out = copy_short(out, {label.topic.data(), topic_size_});
  if (stream_size_ != 0) copy_short(out, {label.stream.data(), stream_size_});
}

FrameRef Frame::allocate(std::size_t size, const FrameLabel& label) {
  void* memory =
      frame_pool::allocate(sizeof(Frame) + size + std::uint16_t(label.pattern.size()) +
                           std::uint16_t(label.topic.size()) + std::uint16_t(label.stream.size()));
  return {new (memory) Frame(size, label), /*add_ref=*/false};
}

FrameRef Frame::copy_of(std::string_view bytes, const FrameLabel& label) {
  FrameRef frame = allocate(bytes.size(), label);
  bytes.copy(frame->data(), bytes.size());
  return frame;
}

std::size_t Frame::footprint() const {
  return kAllocatorOverhead + frame_pool::block_size(extent());
}

void Frame::destroy() {
  const std::size_t size = extent();
  this->~Frame();
  frame_pool::deallocate(this, size);
}

}  // namespace spillway
