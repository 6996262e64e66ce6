// The arguments that the procedures of streams, queues and schedules have in common. These are
// called on the realm's thread.
#pragma once

#include <optional>

#include "meta/arguments.hpp"
#include "meta/streams/vocabulary.hpp"

namespace spillway::meta::streams {

inline constexpr std::uint64_t kLongestDelayMs = Milliseconds{std::chrono::days{36'500}}.count();
inline constexpr std::size_t kLongestKey = 1024;

// `args` and `kwargs`, in the caller's serializer. Nothing, with the call refused, if they do not
// fit it.
std::optional<wamp::OwnedPayload> payload_in(const ProcedureCall& call);

// `limit`, cut to what one answer may hold.
std::size_t limit_in(const ProcedureCall& call);
inline constexpr std::size_t kLargestLimit = 10'000;

Refusal no_such_publication(PublicationId publication);

}  // namespace spillway::meta::streams
