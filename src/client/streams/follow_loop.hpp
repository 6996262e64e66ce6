// Follows a stream on each connection, after the last event or gap that was handled. Any thread may
// call it.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <spillway/follower.hpp>

#include "client/streams/encoded_event.hpp"
#include "client/streams/session_loop.hpp"

namespace spillway::client {

class FollowLoop : public SessionLoop {
 public:
  // It leaves `options.on_event` to the subclass.
  FollowLoop(Connect connect, FollowerOptions options);

  std::optional<std::uint64_t> position() const;

 protected:
  const FollowerOptions& options() const { return options_; }

  // Runs on the client's thread. If it throws, the event comes again on the next connection.
  virtual void on_event(const EncodedEvent& event) = 0;
  // Runs on the loop's thread, once the router has agreed to send the events after `after`.
  virtual void on_following(std::uint64_t /*after*/) {}
  void on_gap(const Gap& gap) override;

 private:
  void begin(const std::shared_ptr<Client>& client) override;
  void advance(std::uint64_t sequence, std::optional<std::uint64_t> publication = {});

  const FollowerOptions options_;

  mutable std::mutex position_mutex_;
  std::optional<std::uint64_t> position_;
  std::optional<std::uint64_t> publication_;  // of the event at position_, if known
};

}  // namespace spillway::client
