// An event, encoded as one message of a JetStream stream. Any thread may use it.
#pragma once

#include "cluster/store/codec.hpp"

namespace spillway::cluster::jetstore {

struct Envelope {
  // A corrupt event gets an empty body, so that it is read as corrupt again.
  static Envelope of(const Event& event);
  // Nullopt if the message is damaged. Fails if it is intact, and from a newer release.
  static Expected<std::optional<Envelope>> decode(std::string_view message);

  // From format 2 on, the message ends with a checksum.
  std::string encode(std::uint64_t format) const;
  // The envelope that takes this one's place once the body is stored in those chunks.
  Envelope chunked(std::vector<std::uint64_t> sequences, std::uint64_t format) const;
  // Puts the chunks' joined bytes in their place. Returns false if they fail their checksum.
  bool restore_body(std::string joined);

  // These two need a whole body.
  std::string_view topic() const { return Unpacker(body).next<std::string_view>(); }
  // The event without its sequence, which is corrupt if the body cannot be decoded.
  Event open() const;

  auto fields() { return std::tie(publication, time, chunks, body); }

  PublicationId publication{};
  Time time;
  // For a body too large to be inline: the sequences of its chunks in the bodies stream.
  std::vector<std::uint64_t> chunks;
  // The topic, the attributes and the payload. With chunks it is their checksum, or in format 1
  // empty.
  std::string body;
};

}  // namespace spillway::cluster::jetstore
