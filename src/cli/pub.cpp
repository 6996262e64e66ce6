// `spillway pub`.
#include <memory>

#include "cli/cli_connection.hpp"
#include "cli/commands.hpp"
#include "cli/input.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kPubExamples = R"(Examples:
  spillway pub greetings hello 42
      Publish one event with the arguments "hello" and 42.
  spillway pub orders < orders.jsonl
      Publish each line, one JSON value, as the argument of an event.
  spillway sub --match prefix shop. | spillway pub --realm archive
      Publish lines of {"topic", "args", "kwargs"}, as `sub` prints them.

)";

struct PubFlags {
  ConnectionFlags connection;
  RequestFlags request;
  bool no_ack = false;
};

Status run_pub(const PubFlags& flags) {
  const RequestSource requests(flags.request,
                               {.uri_key = "topic", .reads_without_arguments = true});
  CliConnection connection(flags.connection);
  // The first event is acknowledged even with --no-ack, to detect a missing permission.
  PublishOptions options{.acknowledge = true};
  const Status status = requests.for_each(connection, [&](const Request& request) {
    connection.client().publish(request.uri, request.args, request.kwargs, options);
    options.acknowledge = !flags.no_ack;
  });
  connection.leave();
  return status;
}

}  // namespace

Run define_pub(CLI::App& command) {
  const auto flags = std::make_shared<PubFlags>();
  command.description("Publish events");
  add_request_flags(command, "TOPIC", flags->request);
  command.add_flag("--no-ack", flags->no_ack,
                   "Faster, but only a refusal of the first event is noticed");
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kPubExamples) + kStatusHelp);
  return [flags] { return run_pub(*flags); };
}

}  // namespace spillway::cli
