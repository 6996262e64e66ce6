// The names that all of this folder uses.
#pragma once

#include <chrono>

#include "cluster/standing.hpp"
#include "store/streams/store.hpp"

namespace spillway::cluster::jetstore {

using store::streams::Answer;
using store::streams::Appended;
using store::streams::Conditions;
using store::streams::Definition;
using store::streams::Done;
using store::streams::DueSchedules;
using store::streams::Event;
using store::streams::Fetched;
using store::streams::Lease;
using store::streams::Located;
using store::streams::Page;
using store::streams::Portion;
using store::streams::Query;
using store::streams::QueueName;
using store::streams::QueueSettings;
using store::streams::QueueStats;
using store::streams::Retention;
using store::streams::Schedule;
using store::streams::Scheduled;
using store::streams::ScheduleName;
using store::streams::Sequence;
using store::streams::Settlement;
using store::streams::Span;
using store::streams::Time;

inline constexpr std::monostate kDone;

// How long a request waits for a quorum. NATS elects a new leader within nine seconds.
inline constexpr std::chrono::seconds kPatience{10};
// The same without a connection, or once waiting has been in vain.
inline constexpr std::chrono::seconds kShortPatience{2};
inline constexpr std::chrono::milliseconds kTryAgainAfter{100};

// Passes a failure on to `answer`, and a value to `then`.
template <class T, class U, class Then>
Answer<T> or_fail(Answer<U> answer, Then then) {
  return [answer = std::move(answer), then = std::move(then)](Expected<T> result) mutable {
    if (!result) return answer(result.error());
    then(std::move(*result));
  };
}

}  // namespace spillway::cluster::jetstore
