// A log's timeouts and thresholds. The defaults are for production; tests shorten them.
#pragma once

#include <cstdint>

#include "base/timers.hpp"

namespace spillway::cluster {

struct LogTuning {
  // The oldest batch is resent after this long without a reply. A large batch gets longer.
  Duration resend_after = std::chrono::milliseconds(250);
  // After this long without a message, the log polls the stream for any that it has missed.
  Duration poll_after = std::chrono::milliseconds(500);
  // The interval between checksum rounds while the log grows, and how long a round awaits reports.
  Duration check_every = std::chrono::seconds(5);
  Duration reply_timeout = std::chrono::milliseconds(500);
  // A snapshot is due after this many stream messages, or this many bytes. StorageReserve keeps
  // space in JetStream for about that much.
  std::uint64_t snapshot_after = 4096;
  std::uint64_t snapshot_after_bytes = std::uint64_t{2} << 20;
  // Messages that NATS has lost are skipped if no node supplies a snapshot within this time.
  Duration skip_after = std::chrono::seconds(15);
};

}  // namespace spillway::cluster
