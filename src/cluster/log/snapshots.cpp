#include "cluster/log/snapshots.hpp"

#include "base/log.hpp"

namespace spillway::cluster::replicated {

SnapshotReader::SnapshotReader(const LogStream& stream, Sequence beyond, Callback callback)
    : stream_(stream), callback_(std::move(callback)), newest_{.covers = beyond} {
  find_manifest(1);
}

void SnapshotReader::finish(Expected<std::optional<std::string>, ClusterError> result) {
  const Callback callback = std::move(callback_);
  callback(std::move(result));
}

void SnapshotReader::find_manifest(Sequence from) {
  stream_.get_manifest_from(from, [this](Expected<nats::Found, ClusterError> found) {
    if (!found) return finish(found.error());
    if (!*found) {
      return newest_.chunks.empty() ? finish(std::optional<std::string>()) : read_chunk(0);
    }
    const auto message = decode((*found)->data);
    if (!message && message.error() == DecodeError::newer_format) {
      return finish(newer_format_in(stream_.name()));
    }
    const auto* manifest = message ? std::get_if<Manifest>(&message->body) : nullptr;
    if (manifest != nullptr && manifest->covers > newest_.covers) newest_ = *manifest;
    find_manifest((*found)->sequence + 1);
  });
}

void SnapshotReader::read_chunk(std::size_t index) {
  if (index == newest_.chunks.size()) {
    if (digest_.finish() == newest_.digest) {
      return finish(std::optional(std::move(bytes_)));
    }
    // Usually a newer snapshot has just deleted its chunks.
    return finish(
        ClusterError{ClusterError::Kind::no_responders,
                     "the newest snapshot in the stream " + stream_.name() + " is not whole"});
  }
  stream_.get(newest_.chunks[index], [this, index](Expected<nats::Found, ClusterError> found) {
    if (!found) return finish(found.error());
    const auto message = decode(*found ? std::string_view((*found)->data) : "");
    const auto* chunk = message ? std::get_if<Chunk>(&message->body) : nullptr;
    if (chunk == nullptr) return read_chunk(newest_.chunks.size());
    bytes_ += chunk->bytes;
    digest_.add(chunk->bytes);
    read_chunk(index + 1);
  });
}

SnapshotWriter::SnapshotWriter(const LogStream& stream, Generation generation, WriterId writer,
                               Sequence covers, std::string head, SnapshotParts state)
    : stream_(stream),
      generation_(generation),
      writer_(writer),
      state_(std::move(state)),
      part_(std::move(head)),
      manifest_{covers, part_.size() + state_.size} {
  write_next();
}

void SnapshotWriter::give_up(const std::string& cause) {
  spdlog::info("the compaction of {} is put off: {}", stream_.name(), cause);
  stream_.cancel_calls();
  done_ = true;
}

std::string SnapshotWriter::next_chunk() {
  std::string chunk;
  for (const std::size_t size = stream_.max_data_size(); chunk.size() < size;) {
    if (written_ == part_.size()) {
      part_ = state_.next();
      written_ = 0;
      if (part_.empty()) break;
    }
    const std::string_view piece = std::string_view(part_).substr(written_, size - chunk.size());
    chunk += piece;
    written_ += piece.size();
  }
  return chunk;
}

// One chunk at a time, so that entries never queue behind a snapshot.
void SnapshotWriter::write_next() {
  if (const std::string chunk = next_chunk(); !chunk.empty()) {
    digest_.add(chunk);
    return stream_.append({generation_, writer_, Chunk{chunk}},
                          [this](Expected<Sequence, ClusterError> sequence) {
                            if (!sequence) return give_up(sequence.error().message);
                            if (*sequence <= manifest_.covers)
                              return give_up("the stream has started again");
                            manifest_.chunks.push_back(*sequence);
                            write_next();
                          });
  }
  manifest_.digest = digest_.finish();
  stream_.append({generation_, writer_, manifest_},
                 [this](const Expected<Sequence, ClusterError>& sequence) {
                   if (!sequence) return give_up(sequence.error().message);
                   stream_.get_bounds([this](Expected<LogStream::Bounds, ClusterError> bounds) {
                     if (!bounds) return give_up(bounds.error().message);
                     if (bounds->last <= manifest_.covers)
                       return give_up("the stream has started again");
                     next_to_remove_ = bounds->first;
                     sweep();
                   });
                 });
}

void SnapshotWriter::sweep() {
  constexpr std::size_t kAtOnce = 16;
  for (; removing_ < kAtOnce && next_to_remove_ <= manifest_.covers; ++removing_) {
    stream_.remove(next_to_remove_++, [this](bool gone) {
      --removing_;
      if (!gone) return give_up("a message could not be deleted");
      sweep();
    });
  }
  done_ = removing_ == 0;
}

}  // namespace spillway::cluster::replicated
