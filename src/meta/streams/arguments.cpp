#include "meta/streams/arguments.hpp"

#include <algorithm>

#include "policy/log.hpp"

namespace spillway::meta::streams {
namespace {

constexpr std::size_t kDefaultLimit = 1000;

}  // namespace

std::optional<wamp::OwnedPayload> payload_in(const ProcedureCall& call) {
  static const Value kNone;
  const auto part = [&](const char* name) -> const Value& {
    return call.has(name) ? call.arguments.at(name) : kNone;
  };
  auto payload = wamp::OwnedPayload::from(part("args"), part("kwargs"), call.caller.serializer);
  check_that(call, payload.has_value(), "args or kwargs hold a value that has no place in WAMP");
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
