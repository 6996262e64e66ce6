// The keep-alive timer of a connection: it decides when to ping a silent client, and when to
// declare it dead. It does no I/O, and is owned by its timers' thread.
#pragma once

#include "base/timers.hpp"

namespace spillway::transports {

class KeepAlive {
 public:
  struct Settings {
    Duration interval{};  // of silence before a ping; zero: never ping
    Duration timeout{};   // of further silence before on_dead()
  };

  class Observer {
   public:
    virtual ~Observer() = default;
    // Whether a ping or its pong would be queued behind other data, so that silence proves nothing.
    virtual bool has_queued_data() const = 0;
    virtual void send_ping() = 0;
    virtual void on_dead() = 0;
  };

  KeepAlive(Timers& timers, Settings settings, Observer& observer);

  // Measures silence from now until stop().
  void start();
  void stop();

  // Resets the measured silence. Call it when bytes arrive or a backlog begins.
  void on_activity();

 private:
  void on_timer();

  Timers& timers_;
  Observer& observer_;
  Settings settings_;
  Timer timer_;
  Instant silent_since_;
  bool pinged_ = false;
};

}  // namespace spillway::transports
