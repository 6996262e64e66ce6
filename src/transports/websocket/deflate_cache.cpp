#include "transports/websocket/deflate_cache.hpp"

#include <utility>

#include "transports/websocket/deflate.hpp"

namespace spillway::transports {
namespace {

std::string_view shared_part_of(const Frame& frame) {
  return frame.has_base() ? frame.parts().tail : frame.parts().head;
}

bool spend_from_turn(std::size_t bytes, EventLoop& loop) {
  std::size_t& spent = loop.deflated_this_turn;
  if (spent >= DeflateCache::kBytesPerTurn) return false;
  if (spent == 0) loop.post([&spent] { spent = 0; });
  spent += bytes;
  return true;
}

}  // namespace

bool DeflateCache::is_worth_trying(const FrameRef& frame) {
  if (frame->size() < kMinSize || frame->size() > kMaxSize) return false;
  const std::size_t shared = shared_part_of(*frame).size();
  return shared >= kMinSize && frame->size() - shared <= Frame::kMaxUnsharedSize;
}

DeflateCache::Key DeflateCache::key_of(const Frame& frame, std::uint8_t window_bits) {
  return {frame.has_base() ? frame.base().get() : &frame, shared_part_of(frame).size(),
          window_bits};
}

void DeflateCache::deflate(std::span<const FrameRef> frames, std::uint8_t window_bits,
                           std::span<FrameRef> deflated, EventLoop& loop) {
  std::unique_lock lock(mutex_);
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const FrameRef& frame = frames[index];
    if (!is_worth_trying(frame)) continue;
    const Key key = key_of(*frame, window_bits);
    if (const Entry* known = find(key)) {
      deflated[index] = known->deflated;
    } else if (spend_from_turn(std::get<1>(key), loop)) {
      // Another thread may do the same meanwhile, which is better than waiting for it.
      lock.unlock();
      deflated[index] = deflate_message(shared_part_of(*frame), window_bits);
      lock.lock();
      if (frame->is_event()) add(key, {frame->has_base() ? frame->base() : frame, deflated[index]});
    }
  }
}

const DeflateCache::Entry* DeflateCache::find(const Key& key) {
  if (const auto found = current_.find(key); found != current_.end()) return &found->second;
  auto earlier = previous_.extract(key);
  return earlier ? &add(key, std::move(earlier.mapped())) : nullptr;
}

const DeflateCache::Entry& DeflateCache::add(const Key& key, Entry&& entry) {
  if (current_bytes_ >= kBytesPerGeneration) {
    previous_ = std::exchange(current_, {});
    current_bytes_ = 0;
  }
  current_bytes_ += entry.source->footprint() + (entry.deflated ? entry.deflated->footprint() : 0);
  return current_.try_emplace(key, std::move(entry)).first->second;
}

void DeflateCache::age() {
  Generation oldest;  // freed after the lock
  const std::scoped_lock lock(mutex_);
  oldest = std::exchange(previous_, std::exchange(current_, {}));
  current_bytes_ = 0;
}

}  // namespace spillway::transports
