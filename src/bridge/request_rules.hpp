// What a request's head must be like before its body is read. Any thread may call it.
#pragma once

#include <optional>

#include "bridge/response.hpp"
#include "transports/http/origin.hpp"
#include "transports/http/request_reader.hpp"

namespace spillway::bridge {

inline constexpr std::size_t kMaxIdempotencyKeySize = 255;

// A page that passes the origin rule, and is not on the router's own origin, must also pass its
// browser's preflight. The bridge grants that only to the origins that a listener names.
std::optional<Refusal> check_head(const transports::RequestHead& head,
                                  const transports::OriginRule& origins);

Refusal refusal_for(const transports::RequestReader::Fault& fault);

}  // namespace spillway::bridge
