#include "wamp/frame_pool.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <new>
#include <span>
#include <utility>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(block, size)
#define ASAN_UNPOISON_MEMORY_REGION(block, size)
#endif

namespace spillway::frame_pool {
namespace {

constexpr std::size_t kSizes = kLargestPooled / kSizeStep;
// So many blocks move between a thread and the depot at a time.
constexpr std::size_t kLoad = 32;
constexpr std::size_t kMostInDepot = std::size_t{4} << 20;

constexpr std::size_t index_of(std::size_t size) { return (size - 1) / kSizeStep; }

void free_all(std::span<void* const> blocks) {
  for (void* block : blocks) ::operator delete(block);
}

// One thread's free blocks of one size.
struct Shelf {
  std::size_t count = 0;
  std::size_t capacity = 0;  // zero until it is first used, and again once its thread is ending
  std::array<void*, 2 * kLoad> blocks{};
};

// Where blocks pass from the threads that free them to those that need them.
class Depot {
 public:
  // Never destroyed, as static objects may hold frames.
  static Depot& instance() {
    static Depot& depot = *new Depot;
    return depot;
  }

  void fill(Shelf& empty, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    std::vector<void*>& stock = stocks_[index_of(size)];
    if (stock.empty()) return;
    std::copy(stock.end() - kLoad, stock.end(), empty.blocks.begin());
    empty.count = kLoad;
    stock.resize(stock.size() - kLoad);
    bytes_ -= kLoad * block_size(size);
  }

  // A full depot is emptied, so that sizes which are no longer used do not keep it.
  void relieve(Shelf& full, std::size_t size) {
    std::unique_lock lock(mutex_);
    std::vector<void*>& stock = stocks_[index_of(size)];
    stock.insert(stock.end(), full.blocks.begin() + kLoad, full.blocks.end());
    full.count = kLoad;
    bytes_ += kLoad * block_size(size);
    if (bytes_ <= kMostInDepot) return;
    const Stocks surplus = std::exchange(stocks_, {});
    bytes_ = 0;
    lock.unlock();
    for (const std::vector<void*>& blocks : surplus) free_all(blocks);
  }

 private:
  using Stocks = std::array<std::vector<void*>, kSizes>;

  std::mutex mutex_;
  Stocks stocks_;
  std::size_t bytes_ = 0;
};

// These have no destructor, so using them needs no check, and works until the thread is gone.
constinit thread_local std::array<Shelf, kSizes> shelves;
constinit thread_local bool thread_is_ending = false;

struct Sweeper {
  ~Sweeper() {
    thread_is_ending = true;
    for (Shelf& shelf : shelves) {
      free_all(std::span(shelf.blocks).first(shelf.count));
      shelf = {};
    }
  }
};

bool open(Shelf& shelf) {
  if (thread_is_ending) return false;
  thread_local const Sweeper sweeper;
  shelf.capacity = shelf.blocks.size();
  return true;
}

[[gnu::noinline]] bool restock(Shelf& shelf, std::size_t size) {
  if (open(shelf)) Depot::instance().fill(shelf, size);
  return shelf.count > 0;
}

[[gnu::noinline]] bool make_room(Shelf& shelf, std::size_t size) {
  if (shelf.capacity == 0) return open(shelf);
  Depot::instance().relieve(shelf, size);
  return true;
}

}  // namespace

void* take(std::size_t size) {
  if (size > kLargestPooled) return ::operator new(size);
  Shelf& shelf = shelves[index_of(size)];
  if (shelf.count == 0 && !restock(shelf, size)) return ::operator new(block_size(size));
  void* block = shelf.blocks[--shelf.count];
  if (shelf.count > 0) prefetch(shelf.blocks[shelf.count - 1]);
  ASAN_UNPOISON_MEMORY_REGION(block, size);
  return block;
}

void give_back(void* block, std::size_t size) {
  if (size > kLargestPooled) return ::operator delete(block);
  Shelf& shelf = shelves[index_of(size)];
  if (shelf.count == shelf.capacity && !make_room(shelf, size)) return ::operator delete(block);
  ASAN_POISON_MEMORY_REGION(block, block_size(size));
  shelf.blocks[shelf.count++] = block;
}

}  // namespace spillway::frame_pool
