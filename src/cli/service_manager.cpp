#include "cli/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>

#include "base/descriptor.hpp"
#include "base/log.hpp"

namespace spillway::cli {
namespace {

void notify_service_manager(std::string_view state) {
  const char* variable = std::getenv("NOTIFY_SOCKET");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view path = variable != nullptr ? variable : "";
  if (path.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = path.copy(address.sun_path, sizeof address.sun_path);
  if (path.starts_with('@')) address.sun_path[0] = '\0';  // an abstract name
  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
                          reinterpret_cast<const sockaddr*>(&address),
                          static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)) < 0) {
    const std::string cause = errno_text();
    spdlog::warn("cannot notify the service manager at {}: {}", quote(path), cause);
  }
}

// Adds systemd's default timeout of 90 s, to cover the rest of the start or stop.
std::string timeout_extension(std::chrono::milliseconds max_wait) {
  const std::chrono::microseconds limit = max_wait + std::chrono::seconds(90);
  return fmt::format("EXTEND_TIMEOUT_USEC={}", limit.count());
}

}  // namespace

void notify_starting(std::chrono::milliseconds max_wait) {
  notify_service_manager(timeout_extension(max_wait));
}

void notify_ready() { notify_service_manager("READY=1"); }

void notify_stopping(std::chrono::milliseconds max_wait) {
  notify_service_manager("STOPPING=1\n" + timeout_extension(max_wait));
}

}  // namespace spillway::cli
