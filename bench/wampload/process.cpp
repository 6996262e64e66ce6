#include "process.hpp"

#include <ctime>
#include <fstream>
#include <string>
#include <string_view>

namespace wampload {
namespace {

double proc_field(std::uint64_t pid, const std::string& file, std::string_view field) {
  std::ifstream lines("/proc/" + std::to_string(pid) + "/" + file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size()));
  }
  return 0;
}

}  // namespace

double cpu_seconds(std::uint64_t pid) {
  clockid_t clock{};
  timespec used{};
  if (pid == 0 || ::clock_getcpuclockid(static_cast<pid_t>(pid), &clock) != 0) return 0;
  ::clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) * 1e-9;
}

double resident_mib(std::uint64_t pid) { return proc_field(pid, "status", "VmRSS:") / 1024; }
double peak_resident_mib(std::uint64_t pid) { return proc_field(pid, "status", "VmHWM:") / 1024; }
double disk_read_kib(std::uint64_t pid) { return proc_field(pid, "io", "read_bytes:") / 1024; }

}  // namespace wampload
