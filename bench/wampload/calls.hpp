// The workload of calls: one caller, and one callee that echoes its argument.
#pragma once

#include <cstdint>
#include <vector>

#include "options.hpp"

namespace wampload {

struct CallRun {
  double seconds = 0;
  std::vector<std::uint32_t> round_trips_ns;  // of each call that was answered
};

// Makes `options.calls` calls, `options.window` at a time, for at most `options.timeout` seconds.
CallRun make_calls(const Options& options);

}  // namespace wampload
