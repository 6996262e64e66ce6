#include "cluster/store/events/envelope.hpp"

#include <utility>

namespace spillway::cluster::jetstore {

Envelope Envelope::of(const Event& event) {
  Packer packer;
  if (!event.is_corrupt) packer.put_all(event.topic, event.attributes, event.payload);
  return {event.publication, event.time, {}, std::move(packer.bytes)};
}

// A message whose format is damaged to 1 still fails, since its checksum is left over.
Expected<std::optional<Envelope>> Envelope::decode(std::string_view message) {
  const auto bytes = format_of(message) == kFirstFormat ? message : without_checksum(message);
  if (!bytes) return std::optional<Envelope>();
  auto envelope = unpack<Envelope>(*bytes);
  if (envelope) return std::optional(std::move(*envelope));
  if (format_of(*bytes) > kFormat) return envelope.error();
  return std::optional<Envelope>();
}

std::string Envelope::encode(std::uint64_t format) const {
  return format == kFirstFormat ? pack(*this) : with_checksum(pack(*this, format));
}

Envelope Envelope::chunked(std::vector<std::uint64_t> sequences, std::uint64_t format) const {
  return {publication, time, std::move(sequences),
          format == kFirstFormat ? "" : stored_checksum_of(body)};
}

bool Envelope::restore_body(std::string joined) {
  if (!body.empty() && body != stored_checksum_of(joined)) return false;
  chunks.clear();
  body = std::move(joined);
  return true;
}

Event Envelope::open() const {
  Event event{0, publication, time};
  Unpacker unpacker(body);
  unpacker.get_all(event.topic, event.attributes, event.payload);
  if (!unpacker.is_whole()) return {.is_corrupt = true};
  return event;
}

}  // namespace spillway::cluster::jetstore
