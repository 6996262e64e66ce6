// Counts this program's allocations, to keep them off the hot path.
#include <cstdlib>
#include <new>

#include "wamp/match/pattern_index.hpp"
#include "wamp/support.hpp"

namespace {

thread_local std::size_t allocations = 0;

template <class Work>
std::size_t allocations_in(Work work) {
  const std::size_t before = allocations;
  work();
  return allocations - before;
}

}  // namespace

#ifdef __SANITIZE_THREAD__
// ThreadSanitizer's operator new cannot be replaced, but it calls this.
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) {
  ++allocations;
}
#else
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size + 1);
}

void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }
#endif

namespace spillway::wamp {
namespace {

TEST_CASE("from PUBLISH to EVENT, nothing is allocated once a frame has been freed") {
  const Value message{
      16, 1, Value::object(), "com.example.topic", {1, std::string(150, 'x')}, {{"k", 1}}};
  PatternIndex<int> index;
  index.insert(Match::exact, "com.example.topic", 1);
  index.insert(Match::prefix, "com.", 1);
  index.insert(Match::wildcard, "com..topic", 1);
  Decoder decoder;
  for (const Serializer from : kSerializers) {
    const std::string bytes = test::reference_bytes(from, message);
    REQUIRE(decoder.decode(from, bytes));
    Publish publish;
    int matched = 0;
    CHECK(allocations_in([&] {
            publish = std::get<Publish>(*decoder.decode(from, bytes));
            if (check_uri(publish.topic, {})) return;
            index.for_each_match(publish.topic, [&](int one) { matched += one; });
          }) == 0);
    CHECK(matched == 3);

    const Message event = Event{SubscriptionId{1}, PublicationId{2}, {}, publish.payload};
    for (const Serializer to : kSerializers) {
      REQUIRE(encode(to, event));
      CHECK(allocations_in([&] { encode(to, event); }) == 0);
    }
  }
}

TEST_CASE("a long pattern takes a few allocations, not one for each character") {
  const std::string pattern(1024, '.');
  PatternIndex<int> index;
  const std::size_t count = allocations_in([&] { index.insert(Match::wildcard, pattern, 1); });
  CHECK(count > 0);
  CHECK(count < 8);
}

}  // namespace
}  // namespace spillway::wamp
