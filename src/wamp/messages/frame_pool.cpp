#include "wamp/messages/frame_pool.hpp"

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

constexpr std::size_t kSizeClasses = kMaxPooledSize / kSizeStep;
// How many blocks move between a thread's cache and the central cache at a time.
constexpr std::size_t kTransferBatch = 32;
constexpr std::size_t kMaxCentralBytes = std::size_t{4} << 20;

constexpr std::size_t index_of(std::size_t size) { return (size - 1) / kSizeStep; }

void free_all(std::span<void* const> blocks) {
  for (void* block : blocks) ::operator delete(block);
}

// One thread's free blocks of one size.
struct ThreadCache {
  std::size_t count = 0;
  std::size_t capacity = 0;  // zero until it is first used, and again once its thread is ending
  std::array<void*, 2 * kTransferBatch> blocks{};
};

// The shared free lists, through which blocks pass from threads that free to threads that allocate.
class CentralCache {
 public:
  // Never destroyed, as static objects may hold frames.
  static CentralCache& instance() {
    static CentralCache& central = *new CentralCache;
    return central;
  }

  void fill(ThreadCache& empty, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    std::vector<void*>& free_list = free_lists_[index_of(size)];
    if (free_list.empty()) return;
    std::copy(free_list.end() - kTransferBatch, free_list.end(), empty.blocks.begin());
    empty.count = kTransferBatch;
    free_list.resize(free_list.size() - kTransferBatch);
    bytes_ -= kTransferBatch * block_size(size);
  }

  // A full central cache is emptied, so that size classes that are no longer used do not occupy it.
  void take_surplus(ThreadCache& full, std::size_t size) {
    std::unique_lock lock(mutex_);
    std::vector<void*>& free_list = free_lists_[index_of(size)];
    free_list.insert(free_list.end(), full.blocks.begin() + kTransferBatch, full.blocks.end());
    full.count = kTransferBatch;
    bytes_ += kTransferBatch * block_size(size);
    if (bytes_ <= kMaxCentralBytes) return;
    const FreeLists surplus = std::exchange(free_lists_, {});
    bytes_ = 0;
    lock.unlock();
    for (const std::vector<void*>& blocks : surplus) free_all(blocks);
  }

 private:
  using FreeLists = std::array<std::vector<void*>, kSizeClasses>;

  std::mutex mutex_;
  FreeLists free_lists_;
  std::size_t bytes_ = 0;
};

// These have no destructor, so access needs no initialisation check, and is valid until the thread
// exits.
constinit thread_local std::array<ThreadCache, kSizeClasses> thread_caches;
constinit thread_local bool thread_is_ending = false;

struct ThreadCacheCleanup {
  ~ThreadCacheCleanup() {
    thread_is_ending = true;
    for (ThreadCache& cache : thread_caches) {
      free_all(std::span(cache.blocks).first(cache.count));
      cache = {};
    }
  }
};

bool init_cache(ThreadCache& cache) {
  if (thread_is_ending) return false;
  thread_local const ThreadCacheCleanup cleanup;
  cache.capacity = cache.blocks.size();
  return true;
}

[[gnu::noinline]] bool refill(ThreadCache& cache, std::size_t size) {
  if (init_cache(cache)) CentralCache::instance().fill(cache, size);
  return cache.count > 0;
}

[[gnu::noinline]] bool make_room(ThreadCache& cache, std::size_t size) {
  if (cache.capacity == 0) return init_cache(cache);
  CentralCache::instance().take_surplus(cache, size);
  return true;
}

}  // namespace

void* allocate(std::size_t size) {
  if (size > kMaxPooledSize) return ::operator new(size);
  ThreadCache& cache = thread_caches[index_of(size)];
  if (cache.count == 0 && !refill(cache, size)) return ::operator new(block_size(size));
  void* block = cache.blocks[--cache.count];
  if (cache.count > 0) prefetch(cache.blocks[cache.count - 1]);
  ASAN_UNPOISON_MEMORY_REGION(block, size);
  return block;
}

void deallocate(void* block, std::size_t size) {
  if (size > kMaxPooledSize) return ::operator delete(block);
  ThreadCache& cache = thread_caches[index_of(size)];
  if (cache.count == cache.capacity && !make_room(cache, size)) return ::operator delete(block);
  ASAN_POISON_MEMORY_REGION(block, block_size(size));
  cache.blocks[cache.count++] = block;
}

}  // namespace spillway::frame_pool
