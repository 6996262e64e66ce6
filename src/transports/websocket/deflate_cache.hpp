// Compresses outgoing frames, and keeps the events that it has compressed lately, so that their
// other recipients need not. It is bounded, unlike a copy in each frame of a backlog would be. All
// threads share it.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <cstdint>
#include <mutex>
#include <span>
#include <tuple>
#include <unordered_map>

#include "transports/io/event_loop.hpp"
#include "wamp/messages/frame.hpp"

namespace spillway::transports {

class DeflateCache {
 public:
  // A smaller message gains too little, and a larger one would hold its thread up.
  static constexpr std::size_t kMinSize = 512;
  static constexpr std::size_t kMaxSize = std::size_t{4} << 20;
  // Once a thread has compressed this much, the rest of its loop turn goes as it is.
  static constexpr std::size_t kBytesPerTurn = std::size_t{2} << 20;
  static constexpr std::size_t kBytesPerGeneration = std::size_t{8} << 20;

  static bool is_worth_trying(const FrameRef& frame);

  // Sets each of `deflated`, which are null, unless its frame is to go as it is. Of a frame with a
  // base only the tail is compressed, since that is what other subscriptions share. `loop` is the
  // caller's.
  void deflate(std::span<const FrameRef> frames, std::uint8_t window_bits,
               std::span<FrameRef> deflated, EventLoop& loop);

  // Forgets what has not been used since the last call.
  void age();

 private:
  // The frame that holds the bytes, how many of its last ones, and the window.
  using Key = std::tuple<const Frame*, std::size_t, std::uint8_t>;
  struct Entry {
    FrameRef source;    // so that no other frame gets its address
    FrameRef deflated;  // null if it does not shrink
  };
  using Generation = std::unordered_map<Key, Entry, boost::hash<Key>>;

  static Key key_of(const Frame& frame, std::uint8_t window_bits);
  // These two need the lock.
  const Entry* find(const Key& key);
  const Entry& add(const Key& key, Entry&& entry);

  std::mutex mutex_;
  Generation current_, previous_;
  std::size_t current_bytes_ = 0;
};

}  // namespace spillway::transports
