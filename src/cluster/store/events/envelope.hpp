// An event, encoded as one message of a JetStream stream. Any thread may use it.
#pragma once

#include "cluster/store/codec.hpp"

namespace spillway::cluster::jetstore {

struct Envelope {
  static Envelope of(const Event& event) {
    Packer packer;
    packer.put_all(event.topic, event.attributes, event.payload);
    return {event.publication, event.time, {}, std::move(packer.bytes)};
  }
  // Decodes the event, without its sequence. `body` must be complete.
  Expected<Event> open() const {
    Event event{0, publication, time};
    Unpacker unpacker(body);
    unpacker.get_all(event.topic, event.attributes, event.payload);
    if (!unpacker.is_whole()) return Failure{"is damaged"};
    return event;
  }

  auto fields() { return std::tie(publication, time, chunks, body); }

  PublicationId publication{};
  Time time;
  // For a body too large to be inline: the sequences of its chunks in the bodies stream.
  std::vector<std::uint64_t> chunks;
  std::string body;  // the topic, the attributes and the payload
};

}  // namespace spillway::cluster::jetstore
