// The messages in a log's stream. The order of each fields(), and of the alternatives of `body`, is
// the stored format. Any thread may use these.
#pragma once

#include <tuple>
#include <variant>
#include <vector>

#include "cluster/log.hpp"
#include "cluster/packing.hpp"

namespace spillway::cluster::replicated {

inline constexpr std::string_view kMagic = "SWL";
inline constexpr unsigned kFormat = 1;

// A message's JetStream sequence, from 1.
using Sequence = std::uint64_t;
// Identifies one opening of a log by one node. It is random, and never zero.
using WriterId = std::uint64_t;
// Identifies one incarnation of the stream. A stream whose storage was wiped gets a new one.
using Generation = std::uint64_t;

// The first of these in a stream sets the stream's generation.
struct GenerationHeader {
  Position position = 0;  // what its writer had reached in an earlier generation

  auto fields() { return std::tie(position); }
};

struct Batch {
  std::uint64_t number = 0;  // counts this writer's batches, from 1
  std::uint64_t floor = 0;   // the writer's batches below this are applied or abandoned
  Sequence seen = 0;         // the writer saw no accepted copy up to this sequence
  Position position = 0;     // the writer's highest position in any generation
  ProposalId first_proposal = 0;
  bool continues = false;   // the first piece continues the previous batch's last
  bool unfinished = false;  // the last piece continues in the next batch
  std::vector<std::string_view> pieces;

  auto fields() {
    return std::tie(number, floor, seen, position, first_proposal, continues, unfinished, pieces);
  }
};

// Starts a checksum round: every node reports its checksum at this point. The request's sequence is
// the round's id.
struct ChecksumRequest {
  static auto fields() { return std::tie(); }
};

struct ChecksumReport {
  Sequence round_id = 0;
  std::uint64_t checksum = 0;

  auto fields() { return std::tie(round_id, checksum); }
};

// Asks the other nodes for a new snapshot, when messages are lost or a rebuild has failed.
struct SnapshotRequest {
  static auto fields() { return std::tie(); }
};

struct Chunk {
  std::string_view bytes;

  auto fields() { return std::tie(bytes); }
};

// Completes a snapshot. Its chunks come after the messages that it covers, so only a newer snapshot
// deletes them.
struct Manifest {
  Sequence covers = 0;
  std::uint64_t size = 0;
  std::string digest;  // SHA-256
  std::vector<Sequence> chunks;

  auto fields() { return std::tie(digest, covers, size, chunks); }
};

struct Message {
  Generation generation = 0;
  WriterId writer = 0;
  std::variant<GenerationHeader, Batch, ChecksumRequest, ChecksumReport, SnapshotRequest, Chunk,
               Manifest>
      body;

  auto fields() { return std::tie(generation, writer, body); }
};

enum class DecodeError : std::uint8_t { junk, newer_format };

inline std::string encode(const Message& message) {
  Packer out{std::string(kMagic)};
  out.put_all(kFormat, message);
  return std::move(out.bytes);
}
// The result holds views into `bytes`.
inline Expected<Message, DecodeError> decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) return DecodeError::junk;
  Unpacker in(bytes.substr(kMagic.size()));
  if (in.next<std::uint64_t>() > kFormat) return DecodeError::newer_format;
  auto message = in.next<Message>();
  if (!in.is_intact()) return DecodeError::junk;
  return message;
}

}  // namespace spillway::cluster::replicated
