// `spillway call`.
#include <memory>

#include "cli/cli_connection.hpp"
#include "cli/commands.hpp"
#include "cli/input.hpp"
#include "cli/output.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kCallExamples = R"(Examples:
  spillway call wamp.session.count
      Print {"args":[1],"kwargs":{}}.
  spillway call spillway.session.slowest --kwargs '{"limit": 3}' --timeout 2s
      Give keyword arguments, and wait for two seconds at most.
  spillway call shop.lookup - < ids.jsonl
      Call once for each line, and print the results in order.

)";

struct CallFlags {
  ConnectionFlags connection;
  RequestFlags request;
  bool progress = false;
};

JsonLine line_of(const Result& result) {
  return JsonLine().add("args", result.args).add("kwargs", result.kwargs);
}

void call_and_print(CliConnection& connection, const Request& request, const CallOptions& options) {
  const PendingCall call =
      connection.client().call_async(request.uri, request.args, request.kwargs, options);
  connection.await(call);
  try {
    line_of(call.get()).print();
  } catch (const Error& error) {
    if (status_of(error) == Status::disconnected) throw;
    JsonLine line;
    line.add("error", error.uri()).add("args", error.args()).add("kwargs", error.kwargs()).print();
    throw;
  }
}

Status run_call(const CallFlags& flags) {
  const RequestSource requests(flags.request, {.uri_key = "procedure", .prints = true});
  CliConnection connection(flags.connection);
  CallOptions options{.timeout = flags.connection.timeout};
  if (flags.progress) {
    options.on_progress = [](const Result& part) { line_of(part).add("progress", true).print(); };
  }
  return requests.for_each(
      connection, [&](const Request& request) { call_and_print(connection, request, options); });
}

}  // namespace

Run define_call(CLI::App& command) {
  const auto flags = std::make_shared<CallFlags>();
  command.description("Call a procedure, and print its result as a JSON line");
  add_request_flags(command, "PROCEDURE", flags->request);
  command.add_flag("--progress", flags->progress, "Ask for progressive results, and print each");
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kCallExamples) + kStatusHelp);
  return [flags] { return run_call(*flags); };
}

}  // namespace spillway::cli
