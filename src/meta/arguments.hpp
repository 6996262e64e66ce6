// Checks on the arguments of a call, beyond their types. Each that gives false has refused the
// call. They are called on the realm's thread.
#pragma once

#include <optional>
#include <string_view>

#include "meta/vocabulary.hpp"

namespace spillway::meta {

bool check_that(const ProcedureCall& call, bool holds, std::string_view otherwise);

// These three pass an argument that is absent.
bool check_range(const ProcedureCall& call, const char* name, std::uint64_t least,
                 std::uint64_t most);
bool check_length(const ProcedureCall& call, const char* name, std::size_t most);
bool check_not_both(const ProcedureCall& call, const char* one, const char* other);

template <class T>
std::optional<T> given(const ProcedureCall& call, const char* name) {
  return call.has(name) ? std::optional(call.get<T>(name)) : std::nullopt;
}

}  // namespace spillway::meta
