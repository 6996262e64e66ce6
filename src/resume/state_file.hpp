// The file that carries one realm's parked states over a clean restart. Its calls block the realm's
// thread.
//
// It starts with the 8 bytes "SPWRSM01", whose digits are the format version, followed by the
// records of transfer.hpp. Each is its size (4 bytes), its type (1 byte), its bytes, and a CRC-32
// of those three (4 bytes). Numbers are big-endian. The last record is `end_of_file`.
//
// While the router has resumable clients, the file holds only those first 8 bytes. So a start that
// finds no `end_of_file` knows that states were lost.
#pragma once

#include <filesystem>

#include "resume/registry.hpp"

namespace spillway::resume {

class StateFile {
 public:
  // `claim` creates and locks the file's directory. In a cluster, other nodes may publish while
  // this one is down, so every state that passes through the file gets a gap notice.
  StateFile(Registry& registry, std::filesystem::path path,
            std::function<std::optional<Failure>()> claim, bool in_cluster);

  // Call it before the realm has sessions.
  void load();

  // Call it once the realm has no sessions. Events that are not written within the timeout are
  // lost, and their clients are told.
  void save(Duration timeout);

 private:
  void mark_in_use();
  // Replaces the file in one step, and syncs it.
  std::optional<Failure> replace(const std::function<void(std::FILE*)>& write_records);

  Registry& registry_;
  const std::filesystem::path path_;
  const std::function<std::optional<Failure>()> claim_;
  const std::string_view gap_reason_;
  const std::string realm_name_;
  bool is_in_use_ = false;
};

}  // namespace spillway::resume
