// What the store's components share: the store log, the open streams, and the ordering of requests
// and responses. Owned by the realm's thread.
#pragma once

#include "base/thread_checker.hpp"
#include "cluster/store/cluster_store.hpp"
#include "cluster/store/events/appender.hpp"
#include "cluster/store/events/retention_sweeper.hpp"
#include "cluster/store/index/index_builder.hpp"
#include "cluster/store/index/topic_search.hpp"
#include "cluster/store/response_sequencer.hpp"

namespace spillway::cluster::jetstore {

struct OpenStream {
  OpenStream(const JetStreamStream::Dependencies& deps, std::string name,
             JetStreamStream::Observers observers = {})
      : storage(deps, std::move(name), std::move(observers)),
        sweeper(storage, reader, deps.state_machine),
        index(deps, storage, reader) {}

  // Queries the range of retained events, once this node's earlier appends have their results.
  void query_retained(const Callback<SequenceRange>& callback);

  JetStreamStream storage;
  Appender appender{storage};
  EventReader reader{storage};
  RetentionSweeper sweeper;
  TopicIndex index;
  TopicSearch topic_search{index, reader};
  IndexBuilder index_builder{index};
};

class StoreCore {
 public:
  StoreCore(const StoreContext& context, std::function<void()> on_change);

  OpenStream& stream(const std::string& name);

  // Reserves a response slot, so that the lane's requests start and complete in submission order.
  // `act` receives the slot's callback and, if `name` is given, that stream's retained range.
  template <class T, class Act>
  void run_in_order(const Lane& lane, const std::string* name, Callback<T> callback,
                    std::size_t bytes, Act act) {
    const Callback<SequenceRange> turn =
        take_turn(lane, std::move(callback), bytes, std::move(act));
    if (name != nullptr) return stream(*name).query_retained(turn);
    state_machine.when_open(or_fail(turn, [turn] { turn(SequenceRange{}); }));
  }

  // The same, for a request that adds `bytes` to the log. It fails if NATS has no space for them.
  template <class T, class Act>
  void run_in_order_with_space(const Lane& lane, Callback<T> callback, std::size_t bytes, Act act) {
    const Callback<SequenceRange> turn =
        take_turn(lane, std::move(callback), bytes, std::move(act));
    const Done go = or_fail(turn, [turn] { turn(SequenceRange{}); });
    state_machine.when_open(or_fail(go, [this, go, bytes] { reserve.claim_in_log(bytes, go); }));
  }

  // Proposes the entry, and replies with `result_of` applied to its ApplyResult.
  template <class T, class ResultOf>
  void commit(const StoreEntry& entry, const Callback<T>& reply, const ResultOf& result_of) {
    state_machine.propose(
        entry, or_fail<ApplyResult>(reply, [reply, result_of](const ApplyResult& result) {
          reply(result_of(result));
        }));
  }

  // Both of the above, for an entry that needs no retained range.
  template <class T, class ResultOf>
  void commit_in_order(const Lane& lane, StoreEntry entry, Callback<T> callback, ResultOf result_of,
                       std::size_t bytes = 0) {
    run_in_order(lane, nullptr, std::move(callback), bytes,
                 [this, entry = std::move(entry), result_of](const auto& reply, SequenceRange) {
                   commit(entry, reply, result_of);
                 });
  }

  // For an `act` whose effect the lane's later requests must see: none of them starts until the
  // returned callback has been called.
  template <class T>
  Callback<T> holding(const Lane& lane, Callback<T> callback) {
    turns_.pause(lane);
    return [this, lane, callback = std::move(callback)](Expected<T> result) {
      turns_.resume(lane);
      callback(std::move(result));
    };
  }

  const StoreState& state() const { return state_machine.state(); }
  // Zero unless this node leads, and the store log has no entry from a later leader.
  std::uint64_t term() const;

  Bus& bus;
  Timers& timers;
  MembershipView& membership;
  store::Store::Watcher watcher;
  store::Store::Observer observer;
  ResponseSequencer responses;
  StoreStateMachine state_machine;
  StorageReserve reserve;
  std::map<std::string, OpenStream> streams;
  bool storing_failed = false;  // whether the latest write of an event or schedule failed

 private:
  template <class T, class Act>
  Callback<SequenceRange> take_turn(const Lane& lane, Callback<T> callback, std::size_t bytes,
                                    Act act) {
    thread_checker_.check();
    const Callback<T> reply = responses.reserve(lane, std::move(callback), bytes);
    return turns_.reserve(lane, or_fail<SequenceRange>(reply, [reply, act = std::move(act)](
                                                                  SequenceRange retained) mutable {
                            act(reply, retained);
                          }));
  }

  JetStreamStream::Dependencies deps_;
  ResponseSequencer turns_;
  [[no_unique_address]] ThreadChecker thread_checker_;
};

inline std::monostate as_done(const ApplyResult& /*result*/) { return kDone; }
inline bool as_bool(const ApplyResult& result) { return std::get<bool>(result); }

}  // namespace spillway::cluster::jetstore
