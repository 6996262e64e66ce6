// Keeps a database's reading connection out of its write-ahead log during a checkpoint. Otherwise
// one read after another would keep the log from starting again, and it would grow without limit.
// Thread-safe.
#pragma once

#include <mutex>

namespace spillway::store::sqlite {

class CheckpointGate {
 public:
  // A thread that waits here gets in before the other's next turn.
  std::unique_lock<std::mutex> enter() {
    const std::scoped_lock turn(next_);
    return std::unique_lock(inside_);
  }
  std::unique_lock<std::mutex> try_enter() { return {inside_, std::try_to_lock}; }

 private:
  std::mutex next_;
  std::mutex inside_;
};

}  // namespace spillway::store::sqlite
