// Shares one thread's time between the clients that send to it. A client whose input has just
// arrived gets a short slice at once. If that is not enough, it takes turns with the other busy
// clients at the end of each loop turn. So a client that sends little never waits for more than
// about one such turn. Owned by that thread.
#pragma once

#include <boost/intrusive/list.hpp>

#include "base/timers.hpp"

namespace spillway::policy {

class FairScheduler {
 public:
  // Destroying a client takes it out of the queue.
  class Client : public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    virtual ~Client() = default;
    // Handles messages until is_slice_over(), and calls enqueue() again if any are left.
    virtual void run_slice() = 0;
  };

  static constexpr Duration kFirstSlice = std::chrono::milliseconds(1);
  static constexpr Duration kShortestSlice = std::chrono::microseconds(50);
  // Once a turn has lasted this long, first slices are the shortest.
  static constexpr Duration kFirstSlicesPerTurn = std::chrono::milliseconds(5);
  // For all queued clients together. Less would make the writes of a wide fan-out smaller.
  static constexpr Duration kQueueTimePerTurn = std::chrono::milliseconds(8);
  static constexpr std::size_t kNewClientsPerTurn = 8;

  explicit FairScheduler(const Timers& timers) : timers_(timers) {}

  // Starts the slice of a client whose input has just arrived. end_turn() must follow in this turn.
  void begin_first_slice();
  // Call it after each message. Reading the clock would cost a good part of a cheap message, so it
  // is read only now and then for those.
  bool is_slice_over(bool was_cheap) {
    return (!was_cheap || --until_check_ == 0) && check_clock();
  }
  // Makes the next is_slice_over() read the clock.
  void note_costly_work() { until_check_ = 1; }

  void enqueue(Client& client);
  // The kernel reports sockets in the order in which they became ready, so thousands of logins at
  // once would all be ahead of a client that is already there. Only a few new clients are therefore
  // read in each turn. After false, the client must wait for run_slice(). end_turn() must follow.
  bool admit_new(Client& client);
  bool has_queued() const { return !queue_.empty() || !new_clients_.empty(); }
  // Runs the queued clients.
  void end_turn();

 private:
  using Queue = boost::intrusive::list<Client, boost::intrusive::constant_time_size<false>>;

  static constexpr unsigned kCheapMessagesPerCheck = 64;

  void begin_slice(Instant end);
  bool check_clock();

  const Timers& timers_;
  Queue queue_;
  Queue new_clients_;
  std::size_t new_in_turn_ = 0;
  Instant turn_began_ = Instant::max();  // with its first slice
  Instant slice_end_;
  unsigned until_check_ = kCheapMessagesPerCheck;
};

}  // namespace spillway::policy
