// What the kernel says of this process, under the names that Prometheus's own libraries use. Any
// thread may call it.
#pragma once

#include "meta/metrics.hpp"

namespace spillway::router {

// Leaves out what it cannot read.
void add_process_metrics(meta::Metrics& metrics);

}  // namespace spillway::router
