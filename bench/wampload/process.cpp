#include "process.hpp"

#include <unistd.h>

#include <fstream>
#include <sstream>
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
  std::string stat;
  if (!std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), stat)) return 0;
  // Field 2, the name, may hold spaces. Fields 14 and 15 are the user and system time.
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < 14; ++field) fields >> skipped;
  double user = 0;
  double system = 0;
  fields >> user >> system;
  return (user + system) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

double resident_mib(std::uint64_t pid) { return status_mib(pid, "VmRSS:"); }
double peak_resident_mib(std::uint64_t pid) { return status_mib(pid, "VmHWM:"); }

}  // namespace wampload
