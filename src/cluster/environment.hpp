// What a realm's node needs of the router around it. It belongs to the realm's thread.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "cluster/log.hpp"
#include "cluster/settings.hpp"
#include "policy/outbox.hpp"
#include "realm/realm.hpp"

namespace spillway::cluster {

struct Environment {
  realm::Realm& realm;
  Bus& bus;
  const Settings& settings;
  OpenLog open_log;
  policy::OutboxContext& outboxes;
  // Runs a task on the realm's thread, after this turn. Any thread may call it.
  std::function<void(std::function<void()>)> post;
  // Whether the router's other threads have too much waiting for more to be read.
  std::function<bool()> is_behind;
  // In microseconds. Numbers that start from it also grow across a restart.
  std::function<std::uint64_t()> time_of_day;

  Timers& timers() const { return realm.timers(); }
  const std::string& realm_name() const { return realm.settings().name; }
};

// A task that runs once after this turn, however often it is asked for, unless it is destroyed.
class Deferred {
 public:
  Deferred(const Environment& environment, std::function<void()> task)
      : environment_(environment), shared_(std::make_shared<Shared>(Shared{std::move(task)})) {}

  void request() {
    if (!shared_->requested) [[unlikely]] {
      shared_->requested = true;
      waker()();
    }
  }

  // A function that asks for the task from any thread.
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
