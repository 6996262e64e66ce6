// `spillway top`.
#include <unistd.h>

#include <memory>
#include <optional>

#include "base/log.hpp"
#include "cli/cli_connection.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/top_screen.hpp"

namespace spillway::cli {
namespace {

constexpr std::uint64_t kDefaultRows = 20;

constexpr const char* kTopExamples =
    R"(The cause "transport" is a client that does not keep up, and "burst" one that does.
UNCONF counts the events that were written, but that the client is not known to have read.

Examples:
  spillway top
      Watch the largest backlogs. q quits.
  spillway top --by received
      Watch the clients that send the most.
  spillway top --count 1 | jq '.slowest[] | select(.cause == "transport")'
      Into a pipe, each refresh is a line of {"time_ms", "sessions", "slowest"}.

)";

struct TopFlags {
  ConnectionFlags connection;
  std::chrono::milliseconds interval{1000};
  std::string by = "backlog";
  std::uint64_t limit = 0;  // zero: the default
  std::uint64_t count = 0;  // zero: no end
};

// Returns null if the session has just left, or if the call is not authorized.
Value value_or_null(const PendingCall& call) {
  try {
    return call.get().value();
  } catch (const Error& error) {
    if (status_of(error) != Status::failed) throw;
    return {};
  }
}

// Returns the largest backlogs, each with its session's identity.
Value slowest_sessions(Client& client, std::uint64_t limit, const std::string& by,
                       const CallOptions& options) {
  Value arguments{{"limit", limit}};
  // An earlier release of the router refuses this argument.
  if (by != "backlog") arguments["by"] = by;
  Value rows = client.call("spillway.session.slowest", {}, arguments, options).value();
  std::vector<PendingCall> identities;
  for (const Value& row : rows) {
    identities.push_back(client.call_async("wamp.session.get", row.at("session"), {}, options));
  }
  for (std::size_t index = 0; index < identities.size(); ++index) {
    const Value identity = value_or_null(identities[index]);
    for (const char* key : {"authid", "authrole", "transport"}) {
      if (identity.contains(key)) rows[index][key] = identity[key];
    }
  }
  return rows;
}

void show_sessions(const TopFlags& flags, Client& client, const std::optional<TopScreen>& screen) {
  const CallOptions options{.timeout = flags.connection.timeout};
  std::uint64_t limit = flags.limit == 0 && !screen ? kDefaultRows : flags.limit;
  if (screen && (limit == 0 || limit > TopScreen::capacity())) limit = TopScreen::capacity();
  const Value rows = slowest_sessions(client, limit, flags.by, options);
  const Value sessions = value_or_null(client.call_async("wamp.session.count", {}, {}, options));
  if (screen) {
    const std::string count = sessions.is_null() ? "" : sessions.dump() + " ";
    const char* const noun = sessions == 1 ? "session" : "sessions";
    return screen->draw(fmt::format("{} at {}: {}{}, by {}", flags.connection.client.realm,
                                    flags.connection.url, count, noun, flags.by),
                        rows, flags.by == "received");
  }
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  JsonLine line;
  line.add("time_ms", std::chrono::floor<std::chrono::milliseconds>(now).count());
  line.add("sessions", sessions).add("slowest", rows).print();
}

Status run_top(const TopFlags& flags) {
  CliConnection connection(flags.connection);
  std::optional<TopScreen> screen;
  if (::isatty(STDOUT_FILENO) != 0) screen.emplace();
  for (std::uint64_t shown = 1;; ++shown) {
    show_sessions(flags, connection.client(), screen);
    if (shown == flags.count) return Status::success;
    // Any other key refreshes at once.
    const bool has_key =
        connection.wait({.input = screen ? screen->keyboard() : -1, .timeout = flags.interval});
    if (has_key && screen->read_quit_key()) return Status::success;
  }
}

}  // namespace

Run define_top(CLI::App& command) {
  const auto flags = std::make_shared<TopFlags>();
  command.description("Show the sessions with the largest backlogs, and why they have them");
  add_duration_flag(
      command, "--interval", [flags](auto interval) { flags->interval = interval; },
      "Between refreshes (default: 1s)");
  command.add_option("--by", flags->by, "backlog (default), or received for what clients send")
      ->type_name("ORDER")
      ->check(CLI::IsMember({"backlog", "received"}).description(""));
  add_count_flag(command, "--limit", flags->limit,
                 "Sessions to show (default: what fits, or 20 into a pipe)");
  add_count_flag(command, "--count", flags->count, "Exit after this many refreshes");
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kTopExamples) + kStatusHelp);
  return [flags] { return run_top(*flags); };
}

}  // namespace spillway::cli
