// Has a routing thread do something for a thread that is not one.
#pragma once

#include <functional>
#include <future>
#include <memory>

#include "router/worker.hpp"

namespace spillway::router {

// Waits for it, and throws what it throws.
inline void run_on(Worker& worker, std::function<void()> work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(work));
  std::future<void> done = task->get_future();
  worker.loop().post([task] { (*task)(); });
  done.get();
}

}  // namespace spillway::router
