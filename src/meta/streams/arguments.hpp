// Checks on the arguments of a call. Each that gives false or nothing has refused the call.
#pragma once

#include <optional>
#include <string>

#include "meta/streams/vocabulary.hpp"

namespace spillway::meta::streams {

inline constexpr std::uint64_t kLongestDelayMs = Milliseconds{std::chrono::days{36'500}}.count();
inline constexpr std::size_t kLongestKey = 1024;

// These three pass an argument that is absent.
bool check_range(const ProcedureCall& call, const char* name, std::uint64_t least,
                 std::uint64_t most);
bool check_length(const ProcedureCall& call, const char* name, std::size_t most);
bool check_not_both(const ProcedureCall& call, const char* one, const char* other);

// `args` and `kwargs`, in the caller's serializer.
std::optional<wamp::OwnedPayload> payload_in(const ProcedureCall& call);

// `limit`, cut to what one answer may hold.
std::size_t limit_in(const ProcedureCall& call);
inline constexpr std::size_t kLargestLimit = 10'000;

template <class T>
std::optional<T> given(const ProcedureCall& call, const char* name) {
  return call.has(name) ? std::optional(call.get<T>(name)) : std::nullopt;
}

Refusal no_such_publication(PublicationId publication);

}  // namespace spillway::meta::streams
