// Type aliases, timeouts and a callback helper for this folder.
#pragma once

#include <chrono>

#include "cluster/membership_view.hpp"
#include "store/store.hpp"

namespace spillway::cluster::jetstore {

using store::AppendConditions;
using store::AppendResult;
using store::BatchLimit;
using store::Callback;
using store::Done;
using store::DueSchedules;
using store::Event;
using store::FetchResult;
using store::Lease;
using store::LocateResult;
using store::Page;
using store::Query;
using store::QueueName;
using store::QueueSettings;
using store::QueueStats;
using store::Retention;
using store::Schedule;
using store::ScheduleName;
using store::ScheduleResult;
using store::Sequence;
using store::SequenceRange;
using store::Settlement;
using store::StreamDefinition;
using store::Time;
using store::TopicFilter;

inline constexpr std::monostate kDone;

// How long a request waits for a quorum. NATS elects a new leader within nine seconds.
inline constexpr std::chrono::seconds kQuorumTimeout{10};
// The timeout without a connection, or after a request has already timed out.
inline constexpr std::chrono::seconds kShortTimeout{2};
inline constexpr std::chrono::milliseconds kTryAgainAfter{100};

// Returns a callback that passes a failure to `callback`, and otherwise calls `then`, with the
// value if it takes one.
template <class T = std::monostate, class U, class Then>
Callback<T> or_fail(Callback<U> callback, Then then) {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): some `then` take the value over.
  return [callback = std::move(callback), then = std::move(then)](Expected<T> result) mutable {
    if (!result) return callback(result.error());
    if constexpr (std::is_invocable_v<Then>) {
      then();
    } else {
      then(std::move(*result));
    }
  };
}

}  // namespace spillway::cluster::jetstore
