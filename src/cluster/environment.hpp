// What a Node needs from the router that hosts it. Owned by the realm's thread.
#pragma once

#include <functional>
#include <memory>

#include "cluster/log.hpp"
#include "cluster/settings.hpp"
#include "policy/outbox.hpp"
#include "realm/realm.hpp"
#include "resume/registry.hpp"

namespace spillway::cluster {

struct Environment {
  realm::Realm& realm;
  Bus& bus;
  const Settings& settings;
  OpenLog open_log;
  policy::OutboxContext& outboxes;
  // Runs a task on the realm's thread, after this loop turn. Any thread may call it.
  std::function<void(std::function<void()>)> post;
  // Whether so much is queued for the router's other threads that reading should pause.
  std::function<bool()> is_behind;
  // Microseconds since 1970. Ids and epochs start from it, so they keep growing across restarts.
  std::function<std::uint64_t()> time_of_day;
  resume::Registry& resumable_clients;

  Timers& timers() const { return realm.timers(); }
  const std::string& realm_name() const { return realm.settings().name; }
};

// A task that runs once after the current loop turn, however often it was requested. Destroying it
// cancels the run.
class DeferredTask {
 public:
  DeferredTask(const Environment& environment, std::function<void()> task)
      : environment_(environment), shared_(std::make_shared<Shared>(Shared{std::move(task)})) {}

  void request() {
    if (!shared_->requested) [[unlikely]] {
      shared_->requested = true;
      waker()();
    }
  }

  // Returns a function that requests the task, and that any thread may call.
  std::function<void()> waker() const {
    return [post = environment_.post, weak = std::weak_ptr(shared_)] {
      post([weak] {
        const auto alive = weak.lock();
        if (!alive) return;
        alive->requested = false;
        alive->task();
      });
    };
  }

 private:
  struct Shared {
    std::function<void()> task;
    bool requested = false;
  };

  const Environment& environment_;
  std::shared_ptr<Shared> shared_;
};

}  // namespace spillway::cluster
