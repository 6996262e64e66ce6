// `spillway pub`.
#include <memory>

#include "cli/cli_connection.hpp"
#include "cli/commands.hpp"
#include "cli/input.hpp"
#include "cli/line_pipeline.hpp"
#include "client/session.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kPubExamples = R"(Examples:
  spillway pub greetings hello 42
      Publish one event with the arguments "hello" and 42.
  spillway pub orders < orders.jsonl
      Publish each line, one JSON value, as the argument of an event.
  spillway pub orders --in-flight 2048 < orders.jsonl
      The same much faster. Some lines after a refused one may be published too.
  spillway sub --match prefix shop. | spillway pub --realm archive
      Publish lines of {"topic", "args", "kwargs"}, as `sub` prints them.

)";

struct PubFlags {
  ConnectionFlags connection;
  RequestFlags request;
  bool no_ack = false;
  std::uint64_t in_flight = 1;
};

Status publish_lines(CliConnection& connection, const RequestSource& requests,
                     std::uint64_t in_flight) {
  const Client::Impl& session = Client::Impl::of(connection.client());
  LinePipeline pipeline(connection, {.outcome = "published", .in_flight = in_flight});
  return pipeline.run([&](std::string_view line) {
    const auto request = requests.request_in(line);
    if (!request) return pipeline.report_gap(line);
    pipeline.send(MessageShape::of(line), [&](const auto& pending) {
      session.publish(pending, request->uri, request->args, request->kwargs, {});
    });
  });
}

Status run_pub(const PubFlags& flags) {
  const RequestSource requests(flags.request,
                               {.uri_key = "topic", .reads_without_arguments = true});
  CliConnection connection(flags.connection);
  if (requests.reads_lines() && !flags.no_ack) {
    return publish_lines(connection, requests, flags.in_flight);
  }
  // The first event is acknowledged even with --no-ack, to detect a missing permission.
  PublishOptions options{.acknowledge = true};
  const Status status = requests.for_each(connection, [&](const Request& request) {
    connection.client().publish(request.uri, request.args, request.kwargs, options);
    options.acknowledge = false;
  });
  connection.leave();
  return status;
}

}  // namespace

Run define_pub(CLI::App& command) {
  const auto flags = std::make_shared<PubFlags>();
  command.description("Publish events");
  add_request_flags(command, "TOPIC", flags->request);
  CLI::Option* in_flight = add_in_flight_flag(command, flags->in_flight);
  command
      .add_flag("--no-ack", flags->no_ack,
                "Fastest, but only a refusal of the first event is noticed")
      ->excludes(in_flight);
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kPubExamples) + kStatusHelp);
  return [flags] { return run_pub(*flags); };
}

}  // namespace spillway::cli
