// Threads for blocking work, which many realms share. A thread is started only when work finds none
// free, so there is none until then. Thread-safe.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace spillway::store {

class ThreadPool {
 public:
  // One user's work. Its steps never overlap, and after each it queues behind the other strands.
  class Strand {
   public:
    // `step` returns true if there is more to do. The pool must outlive the strand.
    Strand(ThreadPool& pool, std::function<bool()> step) : pool_(pool), step_(std::move(step)) {}
    // Waits for a running step, and starts no other.
    ~Strand();

    // Makes sure that a step begins after this call.
    void wake();

   private:
    friend class ThreadPool;

    ThreadPool& pool_;
    const std::function<bool()> step_;
    bool wanted_ = false;  // it is queued, or will be once its step ends
    bool running_ = false;
    bool closed_ = false;
  };

  explicit ThreadPool(std::size_t max_threads) : max_threads_(max_threads) {}
  ~ThreadPool();

 private:
  void work();

  const std::size_t max_threads_;
  std::mutex mutex_;  // also guards the strands' flags
  std::condition_variable has_work_;
  std::condition_variable step_ended_;
  std::deque<Strand*> ready_;
  std::size_t running_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace spillway::store
