// How a log paces itself. The defaults are for production; tests shorten them.
#pragma once

#include <cstdint>

#include "policy/timers.hpp"

namespace spillway::cluster {

struct LogTuning {
  // The oldest batch goes again after this long without an answer. A large one gets longer.
  Duration resend_after = std::chrono::milliseconds(250);
  // After this long without a message, it asks whether it has missed one.
  Duration look_after = std::chrono::milliseconds(500);
  // Checksums are compared this often while there are entries, and votes have `hearing` to come.
  Duration check_every = std::chrono::seconds(5);
  Duration hearing = std::chrono::milliseconds(500);
  // A snapshot is due after either, in the stream's messages and bytes.
  std::uint64_t snapshot_after = 4096;
  std::uint64_t snapshot_after_bytes = std::uint64_t{16} << 20;
  // Messages that NATS has lost are passed over if no node supplies a snapshot in this time.
  Duration skip_after = std::chrono::seconds(15);
};

}  // namespace spillway::cluster
