#include "meta/streams/arguments.hpp"

#include <algorithm>

#include "policy/log.hpp"

namespace spillway::meta::streams {
namespace {

constexpr std::size_t kDefaultLimit = 1000;

bool refuse(const ProcedureCall& call, std::string sentence) {
  call.reply.refuse({realm::error::kInvalidArgument, std::move(sentence)});
  return false;
}

}  // namespace

bool check_range(const ProcedureCall& call, const char* name, std::uint64_t least,
                 std::uint64_t most) {
  const auto value = call.get(name, least);
  return (value >= least && value <= most) ||
         refuse(call, fmt::format("{} must be from {} to {}", name, least, most));
}

bool check_length(const ProcedureCall& call, const char* name, std::size_t most) {
  if (!call.has(name)) return true;
  const std::size_t length = call.arguments.at(name).get_ref<const std::string&>().size();
  return (length > 0 && length <= most) ||
         refuse(call, fmt::format("{} must have from 1 to {} bytes", name, most));
}

bool check_not_both(const ProcedureCall& call, const char* one, const char* other) {
  return !call.has(one) || !call.has(other) ||
         refuse(call, fmt::format("give {} or {}, not both", one, other));
}

std::optional<wamp::OwnedPayload> payload_in(const ProcedureCall& call) {
  static const Value kNone;
  const auto part = [&](const char* name) -> const Value& {
    return call.has(name) ? call.arguments.at(name) : kNone;
  };
  auto payload = wamp::OwnedPayload::from(part("args"), part("kwargs"), call.caller.serializer);
  if (!payload) refuse(call, "args or kwargs hold a value that has no place in WAMP");
  return payload;
}

std::size_t limit_in(const ProcedureCall& call) {
  return std::min(call.get("limit", kDefaultLimit), kLargestLimit);
}

Refusal no_such_publication(PublicationId publication) {
  return {kNoSuchPublication,
          fmt::format("publication {} is not stored here, or no longer", number(publication))};
}

}  // namespace spillway::meta::streams
