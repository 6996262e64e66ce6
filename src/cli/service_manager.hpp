// Reports start-up and shutdown to systemd, as sd_notify(3) describes. Without $NOTIFY_SOCKET these
// do nothing. Main thread only.
#pragma once

#include <chrono>

namespace spillway::cli {

// `max_wait` is how long the router's own settings let it wait. It extends systemd's timeout.
void notify_starting(std::chrono::milliseconds max_wait);
void notify_ready();
void notify_stopping(std::chrono::milliseconds max_wait);

}  // namespace spillway::cli
