// The messages in a log's stream. The order of each one's fields(), and of the kinds of body, is
// the stored format. Any thread may use these.
#pragma once

#include <tuple>
#include <variant>
#include <vector>

#include "cluster/log.hpp"

namespace spillway::cluster::replicated {

inline constexpr unsigned kFormat = 1;

// A message's place in the stream, from 1.
using Sequence = std::uint64_t;
// One opening of a log, by one node. Random, and never zero.
using WriterId = std::uint64_t;
// One life of the stream, which tells it from the one before its storage was wiped.
using Era = std::uint64_t;

// The first in a stream gives it its era.
struct Origin {
  Position position = 0;  // that its writer had reached in an earlier era

  auto fields() { return std::tie(position); }
};

struct Batch {
  std::uint64_t number = 0;  // among its writer's, from 1
  std::uint64_t floor = 0;   // the writer's batches below this are applied or given up
  Sequence seen = 0;         // the writer knows that it was not accepted up to here
  Position position = 0;     // the furthest that the writer has been, in any era
  Ticket first_ticket = 0;
  bool continues = false;   // the first piece goes on from the batch before
  bool unfinished = false;  // the last piece goes on in the next
  std::vector<std::string_view> pieces;

  auto fields() {
    return std::tie(number, floor, seen, position, first_ticket, continues, unfinished, pieces);
  }
};

// Asks every node for its checksum at this point.
struct Call {
  static auto fields() { return std::tie(); }
};

struct Vote {
  Sequence call = 0;
  std::uint64_t checksum = 0;

  auto fields() { return std::tie(call, checksum); }
};

// From a node that needs messages that are gone, and finds no snapshot past them.
struct Plea {
  static auto fields() { return std::tie(); }
};

// A part of a snapshot.
struct Chunk {
  std::string_view bytes;

  auto fields() { return std::tie(bytes); }
};

// Completes a snapshot. Its chunks lie after what it covers, so only a newer one removes them.
struct Manifest {
  Sequence covers = 0;
  std::uint64_t size = 0;
  std::string digest;  // SHA-256
  std::vector<Sequence> chunks;

  auto fields() { return std::tie(digest, covers, size, chunks); }
};

struct Message {
  Era era = 0;
  WriterId writer = 0;
  std::variant<Origin, Batch, Call, Vote, Plea, Chunk, Manifest> body;

  auto fields() { return std::tie(era, writer, body); }
};

enum class Illegible : std::uint8_t { junk, newer_format };

std::string encode(const Message& message);
// The result has views of the bytes.
Expected<Message, Illegible> decode(std::string_view bytes);

}  // namespace spillway::cluster::replicated
