// A command's session with a router, and the flags that describe it. For the main thread, except
// where it says otherwise.
#pragma once

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <spillway/client.hpp>
#include <string>

#include "policy/descriptor.hpp"
#include "router/config.hpp"
#include "router/tools/status.hpp"

namespace spillway::router::tools {

struct ConnectionFlags {
  std::string url{kDefaultUrl};
  ClientOptions client{.serializer = Serializer::json};
  std::string secret_file;
  std::optional<std::chrono::milliseconds> timeout;
};

void add_connection_flags(CLI::App& command, ConnectionFlags& flags);

class Connection {
 public:
  // Throws Stop. A handler of the client's may throw one too, and so end the command.
  explicit Connection(const ConnectionFlags& flags);

  Client& client() { return client_; }

  // Any thread. The first reason counts.
  void stop(const Stop& reason);
  bool is_stopping() const;
  // Throws that reason, if there is one. The end of the session is one.
  void throw_if_stopping() const;

  struct Wait {
    int input = -1;
    bool ends_with_output = true;  // it stops the command if the reader of the output goes
    std::optional<std::chrono::milliseconds> at_most;
  };
  // True once `input` can be read, and false once the time is up. Throws as throw_if_stopping().
  bool wait(const Wait& wait) const;
  // Waits until the call has its outcome. Throws if the output fails meanwhile.
  void await(const PendingCall& call) const;

  // Throws Stop unless the router confirms that it has all that was sent.
  void leave();

 private:
  Client join(const ConnectionFlags& flags);
  void on_end(const SessionEnd& end);

  Descriptor stopping_;  // an eventfd
  Descriptor answered_;  // another
  mutable std::mutex mutex_;
  std::optional<Stop> reason_;
  std::atomic<bool> is_leaving_ = false;
  Client client_;  // last, as its thread uses the others
};

}  // namespace spillway::router::tools
