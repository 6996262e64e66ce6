#include "wamp/messages/frame.hpp"

#include <algorithm>
#include <cassert>
#include <new>
#include <utility>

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

FrameRef Frame::with_base(std::string_view head, FrameRef base, std::size_t tail_size,
                          const FrameLabel& label) {
  assert(!base->has_base() && tail_size <= base->size());
  FrameRef frame = allocate(sizeof(Link) + head.size(), label);
  new (frame->data()) Link{std::move(base), head.size()};
  std::ranges::copy(head, frame->data() + sizeof(Link));
  frame->size_ = static_cast<std::uint32_t>(head.size() + tail_size);
  frame->has_base_ = true;
  return frame;
}

FrameRef Frame::flattened() { return has_base_ ? copy() : FrameRef(this); }

FrameRef Frame::copy() const {
  const auto [head, tail] = parts();
  FrameRef frame = allocate(size_, label());
  std::ranges::copy(tail, std::ranges::copy(head, frame->data()).out);
  return frame;
}

std::string_view Frame::kept_copy() const {
  Frame* kept = link().copy.load();
  if (kept == nullptr) {
    FrameRef made = copy();
    if (link().copy.compare_exchange_strong(kept, made.get())) kept = made.detach();
  }
  return kept->parts().head;
}

std::size_t Frame::footprint() const {
  return kAllocatorOverhead + frame_pool::block_size(extent());
}

[[gnu::noinline]] void Frame::destroy_with_link() {
  const std::size_t size = extent();
  if (Frame* kept = link().copy.load()) intrusive_ptr_release(kept);
  link().~Link();
  this->~Frame();
  frame_pool::deallocate(this, size);
}

void Frame::destroy() {
  if (has_base_) [[unlikely]] {
    return destroy_with_link();
  }
  const std::size_t size = extent();
  this->~Frame();
  frame_pool::deallocate(this, size);
}

}  // namespace spillway
