// An event as one message of a JetStream stream. Any thread may use it.
#pragma once

#include "cluster/store/codec.hpp"

namespace spillway::cluster::jetstore {

struct Envelope {
  static Envelope of(const Event& event);
  // Without its sequence. `body` must be in place.
  Expected<Event> open() const;

  auto fields() { return std::tie(publication, time, chunks, body); }

  PublicationId publication{};
  Time time;
  // Where the body is too large to go along: the sequences of its parts in the side stream.
  std::vector<std::uint64_t> chunks;
  std::string body;  // the topic, the attributes and the payload
};

}  // namespace spillway::cluster::jetstore
