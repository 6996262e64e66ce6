// The names that all of this folder uses: the store's, the realm's, and those on the wire.
#pragma once

#include <chrono>
#include <string_view>

#include "meta/vocabulary.hpp"
#include "store/streams/store.hpp"

namespace spillway::meta::streams {

using realm::Action;
using realm::Refusal;
using realm::Reply;
using store::streams::Event;
using store::streams::Sequence;
using store::streams::Span;
using store::streams::Store;
using store::streams::Time;

inline constexpr std::string_view kOnEvent = "spillway.stream.on_event";
inline constexpr std::string_view kOnError = "spillway.stream.on_error";
inline constexpr std::string_view kOnMessage = "spillway.queue.on_message";

inline constexpr std::string_view kBehind = "spillway.error.behind";
inline constexpr std::string_view kConflict = "spillway.error.conflict";
inline constexpr std::string_view kDeliveryExpired = "spillway.error.delivery_expired";
inline constexpr std::string_view kNoSuchPublication = "spillway.error.no_such_publication";
inline constexpr std::string_view kNoSuchQueue = "spillway.error.no_such_queue";
inline constexpr std::string_view kNoSuchStream = "spillway.error.no_such_stream";
inline constexpr std::string_view kStorageFailed = "spillway.error.storage_failed";

// How long after the store has failed it is asked again.
inline constexpr std::chrono::seconds kRetryAfter{1};

inline std::int64_t milliseconds_of(Time time) {
  return std::chrono::floor<Milliseconds>(time).time_since_epoch().count();
}

}  // namespace spillway::meta::streams
