// `spillway sub`.
#include <atomic>
#include <memory>
#include <set>

#include "base/log.hpp"
#include "cli/cli_connection.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kSubExamples = R"(Examples:
  spillway sub greetings
      Print {"topic", "args", "kwargs", "publication"} for each event, and
      {"gap": {"topic", "dropped", "reason"}} where the router has dropped some.
  spillway sub --match prefix shop. --count 10 | jq .args
      Print the next ten events whose topics begin with "shop.".
  spillway sub --reconnect orders
      Go on across lost connections and restarts of the router, and resume after the last event.

)";

struct SubFlags {
  ConnectionFlags connection;
  std::vector<std::string> topics;
  Match match = Match::exact;
  std::uint64_t count = 0;  // zero: no end
  bool reconnects = false;
};

// Prints on the client's thread, so that a slow reader's backlog stays in the router.
class Subscriber {
 public:
  explicit Subscriber(const SubFlags& flags) : flags_(flags), connection_(connection_flags()) {}

  Status run() {
    is_constructed_ = true;
    connection_.client().on_gap([this](const Gap& gap) { print_gap(gap.details); });
    for (const std::string& topic : std::set(flags_.topics.begin(), flags_.topics.end())) {
      subscribe(topic);
    }
    print_notice(fmt::format("subscribed, as session {}", connection_.client().session_id()));
    try {
      while (true) connection_.wait({});
    } catch (const CommandExit& stop) {
      if (stop.status() != Status::success) throw;
    }
    return has_lost_ ? Status::events_lost : Status::success;
  }

 private:
  ConnectionFlags connection_flags() {
    ConnectionFlags flags = flags_.connection;
    if (!flags_.reconnects) return flags;
    flags.client.reconnect = {.on_disconnect = report_disconnect,
                              .on_reconnect = [this](bool resumed) { report_reconnect(resumed); }};
    return flags;
  }

  static void report_disconnect(const SessionEnd& end, std::chrono::milliseconds pause) {
    print_notice(fmt::format("not connected: {}{}{}; trying again in {} ms", end.reason,
                             end.message.empty() ? "" : ": ", end.message, pause.count()));
  }

  void report_reconnect(bool resumed) {
    if (!is_constructed_) return;  // nothing is subscribed yet
    print_notice(fmt::format("reconnected {}, as session {}",
                             resumed ? "and resumed" : "but could not resume",
                             connection_.client().session_id()));
    // A router that keeps nothing sends no notice either.
    if (!resumed) print_gap({{"topic", nullptr}, {"dropped", nullptr}, {"reason", "not_resumed"}});
  }

  void subscribe(const std::string& topic) {
    SubscribeOptions options{.match = flags_.match};
    options.on_revoked = [topic](const std::string& reason) {
      throw CommandExit(Status::failed,
                        "the router ended the subscription to " + topic + ": " + reason);
    };
    connection_.client().subscribe(
        topic, [this](const Event& event) { print_event(event); }, options);
  }

  void print_event(const Event& event) {
    if (connection_.is_stopping()) return;
    JsonLine line;
    try {
      line.add("topic", event.topic()).add("args", event.args()).add("kwargs", event.kwargs());
      line.add("publication", event.publication());
      Value details = event.details();
      details.erase("topic");
      if (!details.empty()) line.add("details", details);
    } catch (const Error&) {
      return print_gap({{"topic", event.topic()}, {"dropped", 1}, {"reason", "unrepresentable"}});
    }
    line.print();
    if (++printed_ == flags_.count) connection_.stop({Status::success, ""});
  }

  void print_gap(const Value& notice) {
    if (connection_.is_stopping()) return;
    // Also warn once on stderr, in case a filter hides the gap lines.
    if (!has_lost_.exchange(true))
      print_notice("events were lost; a \"gap\" line stands at each place");
    JsonLine().add("gap", notice).print();
  }

  const SubFlags& flags_;
  std::uint64_t printed_ = 0;
  std::atomic<bool> has_lost_ = false;
  std::atomic<bool> is_constructed_ = false;
  CliConnection connection_;  // last, as its handlers use the others
};

}  // namespace

Run define_sub(CLI::App& command) {
  const auto flags = std::make_shared<SubFlags>();
  command.description("Print events as JSON lines");
  add_positional_list(command, "TOPIC", flags->topics, "The topics to subscribe to");
  add_match_flag(command, flags->match);
  add_count_flag(command, "--count", flags->count, "Exit after this many events");
  command.add_flag("--reconnect", flags->reconnects,
                   "Connect again and resume if the connection is lost");
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kSubExamples) + kStatusHelp);
  return [flags] {
    if (flags->topics.empty()) throw CommandExit(Status::bad_usage, "sub needs a TOPIC");
    return Subscriber(*flags).run();
  };
}

}  // namespace spillway::cli
