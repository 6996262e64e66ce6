#include "process.hpp"

#include <ctime>
#include <fstream>
#include <string>
#include <string_view>

namespace wampload {
namespace {

double status_mib(std::uint64_t pid, std::string_view field) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) / 1024;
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

double resident_mib(std::uint64_t pid) { return status_mib(pid, "VmRSS:"); }
double peak_resident_mib(std::uint64_t pid) { return status_mib(pid, "VmHWM:"); }

}  // namespace wampload
