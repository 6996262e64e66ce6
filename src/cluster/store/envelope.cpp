#include "cluster/store/envelope.hpp"

namespace spillway::cluster::jetstore {

Envelope Envelope::of(const Event& event) {
  Packer packer;
  packer.put_all(event.topic, event.attributes, event.payload);
  return {event.publication, event.time, {}, std::move(packer.bytes)};
}

Expected<Event> Envelope::open() const {
  Event event{0, publication, time};
  Unpacker unpacker(body);
  unpacker.get(event.topic);
  unpacker.get(event.attributes);
  unpacker.get(event.payload);
  if (!unpacker.is_whole()) return Failure{"is damaged"};
  return event;
}

}  // namespace spillway::cluster::jetstore
