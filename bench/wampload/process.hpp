// What the server's process has cost so far. Each is zero if there is no process.
#pragma once

#include <cstdint>

namespace wampload {

double cpu_seconds(std::uint64_t pid);
double resident_mib(std::uint64_t pid);
double peak_resident_mib(std::uint64_t pid);
// What the page cache did not have.
double disk_read_kib(std::uint64_t pid);

}  // namespace wampload
