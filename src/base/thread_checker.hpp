// Asserts that an object is used only by the thread that owns it. Under NDEBUG it is empty and does
// nothing, so declare it [[no_unique_address]].
//
// The owner is the first event loop thread that calls check(), for as long as its loop runs. Before
// and after that any thread passes, so an object may be built and destroyed on another thread.
#pragma once

#include <cassert>
#include <memory>
#include <thread>

namespace spillway {

class ThreadChecker {
 public:
#ifdef NDEBUG
  struct LoopScope {};
  void check() const {}
#else
  // Marks this thread as running an event loop.
  struct LoopScope {
    LoopScope() { running_loop() = std::make_shared<bool>(); }
    ~LoopScope() { running_loop().reset(); }
  };

  void check() const {
    if (loop_.expired()) {
      loop_ = running_loop();
      owner_ = std::this_thread::get_id();
    }
    assert(owner_ == std::this_thread::get_id() && "called from a thread that does not own it");
  }

 private:
  static std::shared_ptr<void>& running_loop() {
    thread_local std::shared_ptr<void> token;
    return token;
  }

  mutable std::weak_ptr<void> loop_;
  mutable std::thread::id owner_;
#endif
};

}  // namespace spillway
