#include "store/thread_pool.hpp"

#include <system_error>
#include <utility>

namespace spillway::store {

ThreadPool::Strand::~Strand() {
  std::unique_lock lock(pool_.mutex_);
  closed_ = true;
  if (wanted_) std::erase(pool_.ready_, this);
  pool_.step_ended_.wait(lock, [this] { return !running_; });
}

void ThreadPool::Strand::wake() {
  std::unique_lock lock(pool_.mutex_);
  if (std::exchange(wanted_, true) || running_) return;
  pool_.ready_.push_back(this);
  auto& threads = pool_.threads_;
  if (threads.size() < std::min(pool_.max_threads_, pool_.running_ + pool_.ready_.size())) {
    try {
      threads.emplace_back(&ThreadPool::work, &pool_);
    } catch (const std::system_error&) {
      // The threads that exist will get to it.
      if (threads.empty()) throw;
    }
  }
  lock.unlock();
  pool_.has_work_.notify_one();
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return stopping_ || !ready_.empty(); });
    if (ready_.empty()) return;
    Strand& strand = *ready_.front();
    ready_.pop_front();
    strand.wanted_ = false;
    strand.running_ = true;
    ++running_;
    lock.unlock();
    const bool has_more = strand.step_();
    lock.lock();
    --running_;
    strand.running_ = false;
    strand.wanted_ = strand.wanted_ || has_more;
    if (strand.closed_) {
      step_ended_.notify_all();
    } else if (strand.wanted_) {
      ready_.push_back(&strand);
    }
  }
}

}  // namespace spillway::store
