// Has the router publish events later. Any thread may call it. See docs/embedding.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <spillway/client.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace spillway {

struct ScheduleOptions {
  // A pending schedule with the same key is replaced, and keeps its id.
  std::string key;
};

struct ScheduledEvent {
  std::uint64_t id = 0;
  std::string topic;
  std::chrono::sys_time<std::chrono::milliseconds> time;
  std::string key;  // empty if it has none
};

// It uses the client's session, and may outlive the client. A method waits for the router's answer,
// and throws Error if that is a refusal or the session has ended.
class Schedules {
 public:
  explicit Schedules(Client& client);

  // Both return the schedule's id, which its publication will have. An overdue one fires at once.
  std::uint64_t publish_after(std::chrono::milliseconds delay, std::string_view topic,
                              const Value& args = {}, const Value& kwargs = {},
                              const ScheduleOptions& options = {}) const;
  std::uint64_t publish_at(std::chrono::system_clock::time_point time, std::string_view topic,
                           const Value& args = {}, const Value& kwargs = {},
                           const ScheduleOptions& options = {}) const;

  // Both return whether it was still pending.
  bool cancel(std::uint64_t id) const;
  bool cancel(std::string_view key) const;

  // The next to fire come first.
  std::vector<ScheduledEvent> list(std::size_t limit = 1000) const;

 private:
  std::weak_ptr<Client::Impl> session_;
};

}  // namespace spillway
