#include "wamp/messages/frame_pool.hpp"

#include <doctest/doctest.h>

#include <string>
#include <thread>
#include <vector>

#include "wamp/messages/frame.hpp"

namespace spillway {
namespace {

std::string content_for(std::size_t serial) {
  return std::string(serial * 7 % (frame_pool::kMaxPooledSize + 100), char('a' + serial % 26));
}

TEST_CASE("frames of every size keep their bytes while other threads free and reuse the rest") {
  // More than the pool keeps, so that it overflows too.
  constexpr std::size_t kFrames = 10'000;
  std::vector<FrameRef> frames(kFrames);
  for (std::size_t round = 0; round < 4; ++round) {
    std::thread([&] {
      for (std::size_t serial = 0; serial < kFrames; ++serial) {
        if (!frames[serial]) frames[serial] = Frame::copy_of(content_for(serial), {.pattern = "p"});
      }
    }).join();
    std::size_t intact = 0;
    for (std::size_t serial = 0; serial < kFrames; ++serial) {
      const Frame& frame = *frames[serial];
      if (frame.bytes() == content_for(serial) && frame.label().pattern == "p") ++intact;
      if (serial % 4 != round) frames[serial].reset();
    }
    CHECK(intact == kFrames);
  }
}

TEST_CASE("a frame may outlive its thread's part of the pool") {
  std::string seen;
  std::thread([&seen] {
    // Constructed before the pool is used, and so destroyed after the thread's cache is cleaned up.
    thread_local struct Late {
      std::string& seen;
      FrameRef frame;
      ~Late() { seen = Frame::copy_of(frame->bytes())->bytes(); }
    } late{seen};
    late.frame = Frame::copy_of("kept");
  }).join();
  CHECK(seen == "kept");
}

TEST_CASE("a frame's footprint counts all of its block") {
  for (const std::size_t size : {0U, 1U, 100U, 2000U, 5000U}) {
    const std::size_t block = frame_pool::block_size(sizeof(Frame) + size);
    CHECK(block >= sizeof(Frame) + size);
    CHECK(Frame::allocate(size)->footprint() >= block);
  }
}

}  // namespace
}  // namespace spillway
