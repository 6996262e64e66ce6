#include "cluster/log/format.hpp"

#include "cluster/log/packing.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr std::string_view kMagic = "SWL";

void pack(Packer& out, const Origin& origin) { out.numbers(origin.position); }
void unpack(Unpacker& in, Origin& origin) { in.numbers(origin.position); }

void pack(Packer& out, const Batch& batch) {
  out.numbers(batch.number, batch.floor, batch.seen, batch.position, batch.first_ticket,
              batch.continues, batch.unfinished, batch.pieces.size());
  for (const std::string_view piece : batch.pieces) out.text(piece);
}
void unpack(Unpacker& in, Batch& batch) {
  in.numbers(batch.number, batch.floor, batch.seen, batch.position, batch.first_ticket,
             batch.continues, batch.unfinished);
  for (auto left = in.number(); left > 0 && in.intact; --left) batch.pieces.push_back(in.text());
}

void pack(Packer&, Call) {}
void unpack(Unpacker&, Call&) {}

void pack(Packer& out, const Vote& vote) { out.numbers(vote.call, vote.checksum); }
void unpack(Unpacker& in, Vote& vote) { in.numbers(vote.call, vote.checksum); }

void pack(Packer&, Plea) {}
void unpack(Unpacker&, Plea&) {}

void pack(Packer& out, const Chunk& chunk) { out.text(chunk.bytes); }
void unpack(Unpacker& in, Chunk& chunk) { chunk.bytes = in.text(); }

void pack(Packer& out, const Manifest& manifest) {
  out.text(manifest.digest);
  out.numbers(manifest.covers, manifest.size, manifest.chunks.size());
  for (const Sequence chunk : manifest.chunks) out.numbers(chunk);
}
void unpack(Unpacker& in, Manifest& manifest) {
  manifest.digest = in.text();
  in.numbers(manifest.covers, manifest.size);
  for (auto left = in.number(); left > 0 && in.intact; --left) {
    manifest.chunks.push_back(in.number());
  }
}

template <class... Bodies>
bool unpack_body(Unpacker& in, std::uint64_t kind, std::variant<Bodies...>& body) {
  std::uint64_t index = 0;
  return ((index++ == kind && (unpack(in, body.template emplace<Bodies>()), true)) || ...);
}

}  // namespace

std::string encode(const Message& message) {
  Packer out{std::string(kMagic)};
  out.numbers(kFormat, message.era, message.writer, message.body.index());
  std::visit([&](const auto& body) { pack(out, body); }, message.body);
  return std::move(out.bytes);
}

Expected<Message, Illegible> decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) return Illegible::junk;
  Unpacker in{bytes.substr(kMagic.size())};
  if (in.number() > kFormat) return Illegible::newer_format;
  Message message;
  in.numbers(message.era, message.writer);
  const std::uint64_t kind = in.number();
  if (!unpack_body(in, kind, message.body) || !in.intact) return Illegible::junk;
  return message;
}

}  // namespace spillway::cluster::replicated
