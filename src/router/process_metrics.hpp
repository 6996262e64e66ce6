// Process metrics from the kernel, under the standard Prometheus names. Any thread may call it.
#pragma once

#include "meta/metrics.hpp"

namespace spillway::router {

// Leaves out what it cannot read.
void add_process_metrics(meta::Metrics& metrics);

}  // namespace spillway::router
