#include "realm/session_log.hpp"

#include <utility>

namespace spillway::realm {

void SessionLog::write(spdlog::level::level_enum level, const Subject& subject,
                       std::string_view format, fmt::format_args arguments) {
  if (!spdlog::should_log(level)) return;
  const auto line = [&] {
    std::string text = fmt::format("realm {}: session {}", realm_name_, number(subject.id));
    if (!subject.authid.empty()) text += " of " + quote(subject.authid);
    if (!subject.address.empty()) text += fmt::format(" from {}", subject.address);
    return text + " " + fmt::vformat(format, arguments);
  };
  if (level == spdlog::level::debug) return spdlog::debug("{}", line());
  if (!period_.running()) period_.start(kPeriod);
  Kind& kind = kinds_[format];
  if (++kind.lines <= kLinesPerPeriod) return spdlog::log(level, "{}", line());
  if (kind.first_suppressed.empty()) kind = {kind.lines, level, line()};
}

void SessionLog::end_period() {
  for (const auto& [format, kind] : std::exchange(kinds_, {})) {
    if (kind.lines <= kLinesPerPeriod) continue;
    spdlog::log(kind.level, "{} more like this in {} s: {}", kind.lines - kLinesPerPeriod,
                kPeriod.count(), kind.first_suppressed);
  }
}

}  // namespace spillway::realm
