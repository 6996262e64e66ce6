// A CLI command's session with a router, and its connection flags. Main thread only, except where
// noted.
#pragma once

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <optional>
#include <spillway/client.hpp>
#include <string>

#include "base/descriptor.hpp"
#include "cli/status.hpp"
#include "cli/stop_signal.hpp"
#include "config/config.hpp"

namespace spillway::cli {

struct ConnectionFlags {
  std::string url{config::kDefaultUrl};
  ClientOptions client{.serializer = Serializer::json};
  std::string secret_file;
  std::optional<std::chrono::milliseconds> timeout;
};

void add_connection_flags(CLI::App& command, ConnectionFlags& flags);

// With the secret read from where the flags say. Throws CommandExit.
ClientOptions client_options(const ConnectionFlags& flags);
CommandExit cannot_join(const ConnectionFlags& flags, const Error& error);

// The end of the session stops the command.
class CliConnection : public StopSignal {
 public:
  // Throws CommandExit. A client handler may also throw one, to end the command.
  explicit CliConnection(const ConnectionFlags& flags);

  Client& client() { return client_; }

  // Waits until the call has its outcome. Throws if the output fails meanwhile.
  void await(const PendingCall& call) const;

  // Throws CommandExit unless the router confirms that it received everything.
  void leave();
  // If the session has ended this gives the reason, which says more than the request's error.
  CommandExit exit_for(const Error& error);

 private:
  Client join(const ConnectionFlags& flags);
  void on_end(const SessionEnd& end);

  Descriptor answered_;  // an eventfd
  std::atomic<bool> is_leaving_ = false;
  Client client_;  // last, as its thread uses the others
};

}  // namespace spillway::cli
