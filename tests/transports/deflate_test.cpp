#include "transports/websocket/deflate.hpp"

#include <doctest/doctest.h>

#include <string>

#include "transports/websocket/deflate_cache.hpp"

namespace spillway::transports {
namespace {

struct DeflateRig {
  static FrameRef event_of(std::size_t size) {
    return Frame::copy_of(std::string(size, 'x'), {.kind = FrameKind::event});
  }

  FrameRef deflated(const FrameRef& frame) {
    FrameRef result;
    cache.deflate({&frame, 1}, kMaxDeflateWindowBits, {&result, 1}, loop);
    return result;
  }

  EventLoop loop;
  DeflateCache cache;
};

TEST_CASE_FIXTURE(DeflateRig, "an event is compressed once for all who get it or its payload") {
  const FrameRef event = event_of(4096);
  const FrameRef first = deflated(event);
  REQUIRE(first.get() != nullptr);
  CHECK(deflated(event).get() == first.get());
  CHECK(deflated(event_of(4096)).get() != first.get());
  const auto shared = [&](std::string_view head) {
    return deflated(Frame::with_base(head, event, 4000, {.kind = FrameKind::event}));
  };
  const FrameRef tail = shared("one");
  CHECK(shared("other").get() == tail.get());
}

TEST_CASE_FIXTURE(DeflateRig, "the cache lets go of an event that is no longer sent") {
  const FrameRef event = event_of(4096);
  deflated(event);
  cache.age();
  CHECK_FALSE(event->is_last_reference());
  SUBCASE("in time") { cache.age(); }
  SUBCASE("to make room") {
    for (int i = 0; i < 9; ++i) {
      loop.deflated_this_turn = 0;
      deflated(event_of(std::size_t{1} << 20));
    }
  }
  CHECK(event->is_last_reference());
}

TEST_CASE_FIXTURE(DeflateRig, "a thread compresses only so much in one turn") {
  const FrameRef large = event_of(DeflateCache::kBytesPerTurn);
  const FrameRef late = event_of(4096);
  CHECK(deflated(large).get() != nullptr);
  CHECK(deflated(late).get() == nullptr);
  CHECK(deflated(large).get() != nullptr);
  loop.post([this] { loop.stop(); });
  loop.run();
  CHECK(deflated(late).get() != nullptr);
}

TEST_CASE("inflating stops at the limit, and not a byte before") {
  // The size of the pieces that zlib is asked for is among these.
  for (const std::size_t size : {1000U, 32'768U, 65'536U, 3'000'000U}) {
    const FrameRef payload = deflate_message(std::string(size, 'x'), kMaxDeflateWindowBits);
    InputBuffer out;
    CHECK(inflate_message(payload->bytes(), size, out).payload.size() == size);
    out.clear();
    CHECK(inflate_message(payload->bytes(), size - 1, out).code == CloseCode::too_large);
    CHECK(out.size() < size);
  }
}

}  // namespace
}  // namespace spillway::transports
