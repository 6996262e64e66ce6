// Decides when to ping a silent client, and when to take it for dead. It does no I/O, and belongs
// to the thread of its timers.
#pragma once

#include "policy/timers.hpp"

namespace spillway::transports {

class Liveness {
 public:
  struct Settings {
    Duration interval{};  // of silence before a ping; zero: never ping
    Duration timeout{};   // of further silence before the verdict
  };

  class Peer {
   public:
    virtual ~Peer() = default;
    // Whether a ping or its answer would wait behind other data, so that silence proves nothing.
    virtual bool is_behind() const = 0;
    virtual void send_ping() = 0;
    virtual void on_dead() = 0;
  };

  Liveness(Timers& timers, Settings settings, Peer& peer);

  // Counts silence from now on, until stop().
  void start();
  void stop();

  // Bytes have come, or a backlog has begun: the silence so far counts for nothing.
  void reprieve();

 private:
  void on_timer();

  Timers& timers_;
  Peer& peer_;
  Settings settings_;
  Timer timer_;
  Instant silent_since_;
  bool pinged_ = false;
};

}  // namespace spillway::transports
