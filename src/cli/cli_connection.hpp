// A CLI command's session with a router, and its connection flags. Main thread only, except where
// noted.
#pragma once

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>
#include <string>

#include "base/descriptor.hpp"
#include "cli/status.hpp"
#include "config/config.hpp"

namespace spillway::cli {

struct ConnectionFlags {
  std::string url{config::kDefaultUrl};
  ClientOptions client{.serializer = Serializer::json};
  std::string secret_file;
  std::optional<std::chrono::milliseconds> timeout;
};

void add_connection_flags(CLI::App& command, ConnectionFlags& flags);

class CliConnection {
 public:
  // Throws CommandExit. A client handler may also throw one, to end the command.
  explicit CliConnection(const ConnectionFlags& flags);

  Client& client() { return client_; }

  // Any thread may call this. Only the first reason is kept.
  void stop(const CommandExit& reason);
  bool is_stopping() const;
  // Throws the reason given to stop(), if any. The end of the session also calls stop().
  void throw_if_stopping() const;

  struct WaitOptions {
    int input = -1;
    bool ends_with_output = true;  // stop the command if stdout's reader closes
    std::optional<std::chrono::milliseconds> timeout;
  };
  // Returns true once `input` is readable, or false on timeout. Throws like throw_if_stopping().
  bool wait(const WaitOptions& wait) const;
  // Waits until the call has its outcome. Throws if the output fails meanwhile.
  void await(const PendingCall& call) const;

  // Throws CommandExit unless the router confirms that it received everything.
  void leave();

 private:
  Client join(const ConnectionFlags& flags);
  void on_end(const SessionEnd& end);

  Descriptor stopping_;  // an eventfd
  Descriptor answered_;  // an eventfd
  mutable std::mutex mutex_;
  std::optional<CommandExit> reason_;
  std::atomic<bool> is_leaving_ = false;
  Client client_;  // last, as its thread uses the others
};

}  // namespace spillway::cli
