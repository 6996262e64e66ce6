// The type aliases, topics, error URIs and argument limits that this folder shares.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "base/log.hpp"
#include "meta/aliases.hpp"
#include "store/store.hpp"

namespace spillway::streams {

using meta::Milliseconds;
using meta::Type;
using realm::Action;
using realm::optional;
using realm::ProcedureCall;
using realm::Realm;
using realm::Reply;
using realm::required;
using realm::Scope;
using realm::Session;
using realm::WampError;
using store::Event;
using store::Sequence;
using store::SequenceRange;
using store::Store;
using store::Time;
using store::TopicFilter;

// Nullopt selects all of a stream's events.
using Filter = std::optional<TopicFilter>;

inline constexpr std::string_view kFollow = "spillway.stream.follow";
inline constexpr std::string_view kJoin = "spillway.queue.join";

inline constexpr std::string_view kOnEvent = "spillway.stream.on_event";
inline constexpr std::string_view kOnError = "spillway.stream.on_error";
inline constexpr std::string_view kOnMessage = "spillway.queue.on_message";

inline constexpr std::string_view kBehind = "spillway.error.behind";
inline constexpr std::string_view kConflict = "spillway.error.conflict";
inline constexpr std::string_view kDeliveryExpired = "spillway.error.delivery_expired";
inline constexpr std::string_view kNoSuchPublication = "spillway.error.no_such_publication";
inline constexpr std::string_view kNoSuchQueue = "spillway.error.no_such_queue";
inline constexpr std::string_view kNoSuchStream = "spillway.error.no_such_stream";
inline constexpr std::string_view kRewound = "spillway.error.rewound";
inline constexpr std::string_view kStorageFailed = "spillway.error.storage_failed";

// The delay before a failed store request is retried.
inline constexpr std::chrono::seconds kRetryAfter{1};

inline constexpr std::uint64_t kMaxDelayMs = Milliseconds{std::chrono::days{36'500}}.count();
inline constexpr std::size_t kMaxKeyLength = 1024;
inline constexpr std::size_t kDefaultLimit = 1000;
inline constexpr std::size_t kMaxLimit = 10'000;
// How many items of a result the realm's thread handles in one go. The default limit takes one
// slice.
inline constexpr std::size_t kSliceItems = 1024;

inline std::size_t limit_in(const ProcedureCall& call) {
  return std::min(call.get("limit", kDefaultLimit), kMaxLimit);
}

inline WampError no_such_publication(PublicationId id) {
  return {kNoSuchPublication,
          "publication " + std::to_string(number(id)) + " is not stored here, or no longer"};
}

inline WampError no_such_queue(const store::QueueName& name) {
  return {kNoSuchQueue, "stream " + quote(name.stream) + " has no queue " + quote(name.queue)};
}

inline Failure lacks_events() { return {"the store lacks events that it has counted"}; }

inline std::int64_t milliseconds_of(Time time) {
  return std::chrono::floor<Milliseconds>(time).time_since_epoch().count();
}

}  // namespace spillway::streams
