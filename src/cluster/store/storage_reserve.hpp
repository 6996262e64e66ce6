// Reserves JetStream storage for the realm's logs, by refusing events and schedules before the
// storage is full. Owned by the realm's thread.
//
// A full server refuses every stream's messages, whatever that stream has reserved, and does not
// report its limit to clients. But it refuses a `max_bytes` that would take the sum for all streams
// past that limit, or past the account's. So an empty stream, the reserve stream, has a `max_bytes`
// that covers the realm's streams without one, plus headroom, and those store no more than that.
// Raising their own `max_bytes` instead is unsafe: a server that replays an earlier, lower value
// deletes messages.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "cluster/store/retrying_requester.hpp"
#include "cluster/store/state/store_state_machine.hpp"

namespace spillway::cluster::jetstore {

class StorageReserve {
 public:
  StorageReserve(Bus& bus, Timers& timers, const StoreStateMachine& state_machine,
                 std::string prefix, unsigned replicas);

  // Fails if that JetStream stream has no space for `bytes` more. It usually calls back at once.
  void claim(const std::string& stream, std::uint64_t bytes, Done done);
  // The same for the store's log.
  void claim_in_log(std::uint64_t bytes, Done done);
  // Measures the streams, and resizes the reservation to match.
  void review();
  // Drops the reservation until the next review(), so that a stream can get its own `max_bytes`.
  void release(std::function<void()> then);

 private:
  struct Usage {
    std::uint64_t bytes = 0;
    std::uint64_t limit = 0;  // its `max_bytes`, or zero
  };
  // The free space of one stream with a limit, or of all the streams without one.
  struct FreeSpace {
    std::uint64_t credit = 0;  // bytes that this node may add before it measures again
    Instant refuses_until;
  };
  struct Claim {
    std::string stream;
    std::uint64_t bytes;
    Done done;
  };

  std::vector<std::string> streams() const;
  // The stream whose `max_bytes` covers this one: itself, or else the reserve stream.
  const std::string& holder_of(const std::string& stream) const;
  std::uint64_t used_in(const std::string& holder) const;
  std::uint64_t free_in(const std::string& holder) const;
  std::uint64_t nodes() const;
  std::uint64_t space_for(const Claim& claim) const;
  Failure full_error_for(const std::string& holder) const;

  void measure(const std::string& name);
  void on_measured();
  void grow(std::uint64_t step, std::uint64_t enough);
  void set_reservation(std::uint64_t bytes, nats::ApiCallback callback);
  void on_unknown(const nats::ApiError& error);
  void settle_claims();

  Timers& timers_;
  const StoreStateMachine& state_machine_;
  const std::string prefix_;
  const nats::StreamSpec spec_;
  nats::JetStream jetstream_;
  std::map<std::string, Usage> usage_;
  std::set<std::string> silent_;                 // the streams whose last measurement failed
  std::map<std::string, FreeSpace> free_space_;  // by holder
  Value config_;                                 // of the reserve stream; null until known
  std::uint64_t reserved_ = 0;
  bool is_short_ = false;  // NATS has refused to reserve enough
  bool has_warned_ = false;
  bool reviewing_ = false;
  std::size_t unmeasured_ = 0;
  std::deque<Claim> waiting_;
  std::deque<Claim> in_review_;
};

}  // namespace spillway::cluster::jetstore
