#include "meta/arguments.hpp"

#include "policy/log.hpp"

namespace spillway::meta {

bool check_that(const ProcedureCall& call, bool holds, std::string_view otherwise) {
  if (!holds) call.reply.refuse({realm::error::kInvalidArgument, std::string(otherwise)});
  return holds;
}

bool check_range(const ProcedureCall& call, const char* name, std::uint64_t least,
                 std::uint64_t most) {
  const auto value = call.get(name, least);
  return (value >= least && value <= most) ||
         check_that(call, false, fmt::format("{} must be from {} to {}", name, least, most));
}

bool check_length(const ProcedureCall& call, const char* name, std::size_t most) {
  if (!call.has(name)) return true;
  const std::size_t length = call.arguments.at(name).get_ref<const std::string&>().size();
  return (length > 0 && length <= most) ||
         check_that(call, false, fmt::format("{} must have from 1 to {} bytes", name, most));
}

bool check_not_both(const ProcedureCall& call, const char* one, const char* other) {
  return !call.has(one) || !call.has(other) ||
         check_that(call, false, fmt::format("give {} or {}, not both", one, other));
}

}  // namespace spillway::meta
