// `spillway stream`, and `spillway stream list`.
#include "cli/stream/stream.hpp"

#include <map>
#include <memory>

#include "base/log.hpp"
#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "client/streams/procedures.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kStreamExamples = R"(Examples:
  spillway stream list
      Print each stream with its sequences and queues.
  spillway stream tail orders --topic shop.order.paid
      Print one topic's events as they are stored.
  spillway stream tail orders --after 0 --count 10
      Print the ten oldest events.
  spillway stream export orders > orders.jsonl
  spillway stream load orders --realm archive < orders.jsonl
      Copy a stream's events to another realm.

Each command has a --help of its own.)";

constexpr const char* kListExamples = R"(Examples:
  spillway stream list
      Print {"stream", "topic", "match", "first_sequence", "current_sequence", "total_queues",
      "queues"} for each stream.

)";

Status run_stream_list(const ConnectionFlags& flags) {
  CliConnection connection(flags);
  for (const Value& stream : list_streams(connection, flags, client::kAllQueues)) {
    JsonLine line;
    for (const char* key : {"stream", "topic", "match", "first_sequence", "current_sequence",
                            "total_queues", "queues"}) {
      line.add(key, wamp::member(stream, key));
    }
    line.print();
  }
  return Status::success;
}

Run define_stream_list(CLI::App& command) {
  const auto flags = std::make_shared<ConnectionFlags>();
  command.description("Print each stream as a JSON line");
  add_connection_flags(command, *flags);
  command.footer(std::string(kListExamples) + kStatusHelp);
  return [flags] { return run_stream_list(*flags); };
}

}  // namespace

void add_filter_flags(CLI::App& command, StreamFlags& flags) {
  CLI::Option* topic =
      add_text_flag(command, "--topic", "TOPIC", flags.topic, "Only the events of this topic");
  add_match_flag(command, flags.match)->needs(topic);
}

void add_after_flag(CLI::App& command, std::optional<std::uint64_t>& after,
                    const std::string& description) {
  const auto parse = [&after](const std::string& text) {
    after = parse_number<std::uint64_t>(text);
    if (!after) throw CLI::ValidationError("--after", "expected a sequence, or 0");
  };
  command.add_option_function<std::string>("--after", parse, description)->type_name("SEQUENCE");
}

std::string describe_gap(const Gap& gap) {
  const std::uint64_t sequence = wamp::uint_at(gap.details, "sequence");
  if (gap.dropped == 1U) {
    return fmt::format("the event with sequence {} is missing: {}", sequence, gap.reason);
  }
  return fmt::format("{} missing from sequence {} on: {}",
                     gap.dropped ? counted_events(*gap.dropped) + " are" : "events may be",
                     sequence, gap.reason);
}

Value list_streams(CliConnection& connection, const ConnectionFlags& flags,
                   std::uint64_t max_queues) {
  return connection.client()
      .call("spillway.stream.list", Value(max_queues), {}, {.timeout = flags.timeout})
      .value();
}

Run define_stream(CLI::App& command) {
  command.description("List, tail, export and load streams")->require_subcommand(1);
  std::map<std::string, Run> commands;
  commands["list"] = define_stream_list(*command.add_subcommand("list"));
  commands["tail"] = define_stream_tail(*command.add_subcommand("tail"));
  commands["export"] = define_stream_export(*command.add_subcommand("export"));
  commands["load"] = define_stream_load(*command.add_subcommand("load"));
  command.footer(kStreamExamples);
  return
      [&command, commands] { return commands.at(command.get_subcommands().at(0)->get_name())(); };
}

}  // namespace spillway::cli
