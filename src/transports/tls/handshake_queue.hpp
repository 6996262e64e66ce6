// Paces the TLS handshakes of all listeners. It starts one in each turn of the loop, so that plain
// clients are served between them, and goes round the origins, so that none can keep the others
// waiting. Only so many are under way at once, as each holds buffers. Owned by one thread.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <string>

#include "base/timers.hpp"

namespace spillway::transports {

class TlsHandshakeQueue {
 public:
  class Ticket;

 private:
  using Tickets = std::list<Ticket*>;
  struct Origin {
    std::string name;
    Tickets waiting;  // never empty
  };
  using Origins = std::list<Origin>;

 public:
  static constexpr std::size_t kDefaultPlaces = 512;

  // Waits from its construction, and then has a place until it is destroyed.
  class Ticket {
   public:
    // Both are called from a timer. `on_stalled` must destroy the ticket, and `on_start` may.
    Ticket(TlsHandshakeQueue& queue, const std::string& origin, std::function<void()> on_start,
           std::function<void()> on_stalled);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

   private:
    friend class TlsHandshakeQueue;

    TlsHandshakeQueue& queue_;
    std::function<void()> on_start_;
    std::function<void()> on_stalled_;
    Origins::iterator origin_;  // the end, once it has a place
    Tickets::iterator position_;
    Instant started_;
  };

  // A handshake that has had its place for `patience` loses it, if another is waiting for one.
  TlsHandshakeQueue(Timers& timers, Duration patience, std::size_t places = kDefaultPlaces)
      : timers_(timers), patience_(patience), places_(places) {}

  std::size_t places() const { return places_; }

 private:
  void schedule();
  void start_next();
  void stop_waiting(Ticket& ticket);

  Timers& timers_;
  const Duration patience_;
  const std::size_t places_;
  Origins rotation_;  // the first is next
  std::map<std::string, Origins::iterator> origins_;
  Tickets started_;  // the oldest comes first
  Timer next_{timers_, [this] { start_next(); }};
};

}  // namespace spillway::transports
