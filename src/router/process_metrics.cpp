#include "router/process_metrics.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>

namespace spillway::router {
namespace {

// Counting takes about a microsecond for each descriptor, on a routing thread.
constexpr std::uint64_t kMaxDescriptorsToCount = 4096;

std::optional<std::uint64_t> open_descriptors() {
  constexpr const char* kFolder = "/proc/self/fd";
  // Since Linux 6.2 the folder's size is their number.
  struct stat status {};
  if (::stat(kFolder, &status) == 0 && status.st_size > 0)
    return static_cast<std::uint64_t>(status.st_size);

  std::error_code error;
  std::uint64_t count = 0;
  for (std::filesystem::directory_iterator entry(kFolder, error), end; entry != end;
       entry.increment(error)) {
    if (++count > kMaxDescriptorsToCount) return std::nullopt;
  }
  if (error || count == 0) return std::nullopt;
  return count - 1;  // minus the iterator's own descriptor
}

}  // namespace

void add_process_metrics(meta::Metrics& metrics) {
  metrics.counter("process_cpu_seconds_total", "User and system CPU time.")
      .add(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);

  long virtual_pages = 0;
  long resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages) {
    const long page = ::sysconf(_SC_PAGESIZE);
    metrics.gauge("process_virtual_memory_bytes", "Virtual memory size.").add(virtual_pages * page);
    metrics.gauge("process_resident_memory_bytes", "Resident memory size.")
        .add(resident_pages * page);
  }

  if (const auto open = open_descriptors())
    metrics.gauge("process_open_fds", "Open file descriptors.").add(*open);
  if (rlimit descriptors{}; ::getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    metrics.gauge("process_max_fds", "The limit on open file descriptors.")
        .add(descriptors.rlim_cur);
  }
}

}  // namespace spillway::router
