// Snapshots, which lie in the log's own stream as chunks and a manifest. The one that covers most
// is the newest, whatever the order that they were written in. Both classes belong to the realm's
// thread, start at once, and stop when they are destroyed, which their answer may do.
#pragma once

#include "cluster/log/stream.hpp"

namespace spillway::cluster::replicated {

inline Trouble newer_format_in(const std::string& stream) {
  return {Trouble::Kind::refused,
          "a newer version of Spillway has written to the stream " + stream};
}

class SnapshotReader {
 public:
  // Empty if no snapshot covers more than `beyond`.
  using Answer = Stream::Answer<std::optional<std::string>>;

  SnapshotReader(const Stream& stream, Sequence beyond, Answer answer);

 private:
  void find_manifest(Sequence from);
  void read_chunk(std::size_t index);
  void finish(Expected<std::optional<std::string>, Trouble> result);

  Stream stream_;
  Answer answer_;
  Manifest newest_;
  std::string bytes_;
};

// Stores a snapshot, and then removes the messages that it covers. It gives up at the first
// failure: the next snapshot does what is left.
class SnapshotWriter {
 public:
  SnapshotWriter(const Stream& stream, Era era, WriterId writer, Sequence covers,
                 std::string bytes);

  bool done() const { return done_; }

 private:
  void write_next();
  void sweep();
  void give_up(const std::string& cause);

  Stream stream_;
  Era era_;
  WriterId writer_;
  std::string bytes_;
  std::size_t written_ = 0;
  Manifest manifest_;
  Sequence next_to_remove_ = 0;
  std::size_t removing_ = 0;
  bool done_ = false;
};

}  // namespace spillway::cluster::replicated
