// Reads and writes snapshots, which are stored in the log's own stream as chunks and a manifest.
// The newest is the one that covers the highest sequence, whatever the order of writing. Both
// classes belong to the realm's thread. They start when constructed and stop when destroyed, which
// the reader's callback may do.
#pragma once

#include "cluster/log/log_stream.hpp"
#include "cluster/log/running_digest.hpp"

namespace spillway::cluster::replicated {

inline ClusterError newer_format_in(const std::string& stream) {
  return {ClusterError::Kind::refused,
          "a newer version of Spillway has written to the stream " + stream};
}

class SnapshotReader {
 public:
  // The result is empty if no snapshot covers a sequence above `beyond`.
  using Callback = LogStream::Callback<std::optional<std::string>>;

  SnapshotReader(const LogStream& stream, Sequence beyond, Callback callback);

 private:
  void find_manifest(Sequence from);
  void read_chunk(std::size_t index);
  void finish(Expected<std::optional<std::string>, ClusterError> result);

  LogStream stream_;
  Callback callback_;
  Manifest newest_;
  std::string bytes_;
  RunningDigest digest_;
};

// Stores a snapshot, and then deletes the messages that it covers. It gives up at the first
// failure, and the next snapshot deletes what is left.
class SnapshotWriter {
 public:
  SnapshotWriter(const LogStream& stream, Generation generation, WriterId writer, Sequence covers,
                 std::string head, SnapshotParts state);

  bool done() const { return done_; }

 private:
  std::string next_chunk();
  void write_next();
  void sweep();
  void give_up(const std::string& cause);

  LogStream stream_;
  Generation generation_;
  WriterId writer_;
  SnapshotParts state_;
  std::string part_;
  std::size_t written_ = 0;  // of `part_`
  RunningDigest digest_;
  Manifest manifest_;
  Sequence next_to_remove_ = 0;
  std::size_t removing_ = 0;
  bool done_ = false;
};

}  // namespace spillway::cluster::replicated
