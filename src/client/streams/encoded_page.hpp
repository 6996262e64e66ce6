// One read of a stream, with its events as the router encoded them. Any thread may call it.
#pragma once

#include <cstdint>
#include <memory>
#include <spillway/streams.hpp>
#include <string_view>
#include <vector>

#include "client/request.hpp"
#include "client/streams/encoded_event.hpp"

namespace spillway::client {

// The fields mean what those of StreamPage do.
struct EncodedPage {
  std::shared_ptr<Request> request;  // owns the bytes of the events
  std::vector<EncodedEvent> events;
  std::vector<Gap> gaps;  // by sequence
  std::uint64_t after = 0;
  std::uint64_t first_sequence = 0;
  std::uint64_t current_sequence = 0;
};

// An event that the router cannot give becomes a gap. Any other refusal throws Error.
EncodedPage read_page(Client::Impl& session, std::string_view stream, const ReadOptions& options,
                      const CallOptions& call = {});

}  // namespace spillway::client
