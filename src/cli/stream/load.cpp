// `spillway stream load`.
#include <fcntl.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "cli/flags.hpp"
#include "cli/line_pipeline.hpp"
#include "cli/stream/stream.hpp"
#include "client/session.hpp"
#include "client/streams/encoded_event.hpp"
#include "client/streams/procedures.hpp"
#include "wamp/codec/null_handler.hpp"
#include "wamp/codec/readers.hpp"
#include "wamp/match/uri.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kLoadExamples = R"(Examples:
  spillway stream load orders < orders.jsonl
      Append each line of {"topic", "args", "kwargs"}, as `spillway stream export` writes them.
  spillway stream export orders | spillway stream load --url ws://127.0.0.1:9000
      Copy a stream to another router. The events get new sequences, ids and times.

)";

struct LoadFlags : StreamFlags {
  std::string file;
  std::uint64_t in_flight = 2048;  // as many calls as a router takes from one session
};

// The arguments stay as the line has them, so that no number is rounded and no key is moved.
struct EventLine {
  std::string topic;
  std::string_view encoded_topic;
  std::string_view args = "[]";
  std::string_view kwargs = "{}";
};

// Returns nullopt for a gap notice.
std::optional<EventLine> parse_event_line(std::string_view line) {
  wamp::NullHandler validator;
  const wamp::ParseError fault = wamp::read_json(line, validator);
  if (fault == wamp::ParseError::too_deep) throw bad_input("nested too deep: " + quote(line));
  if (fault != wamp::ParseError::none) throw not_json(line);

  EventLine event;
  bool is_gap = false;
  client::for_each_member(Serializer::json, line.starts_with('{') ? line : "",
                          [&](std::string_view key, std::string_view value) {
                            if (key == "topic") {
                              event.encoded_topic = value;
                            } else if (key == "args") {
                              if (!value.starts_with('['))
                                throw bad_input("\"args\" must be a list");
                              event.args = value;
                            } else if (key == "kwargs") {
                              if (!value.starts_with('{'))
                                throw bad_input("\"kwargs\" must be a dictionary");
                              event.kwargs = value;
                            } else if (key == "gap") {
                              is_gap = true;
                            } else if (!is_event_metadata(key)) {
                              throw bad_input("unknown key " + quote(key));
                            }
                          });
  if (is_gap) return std::nullopt;
  if (!event.encoded_topic.starts_with('"')) {
    throw bad_input(R"(expected {"topic": TEXT, "args": LIST, "kwargs": DICTIONARY})");
  }
  event.topic = wamp::key_text(Serializer::json, event.encoded_topic).value_or("");
  return event;
}

struct TopicPattern {
  TopicPattern(std::string pattern, std::string_view match_name)
      : topic(std::move(pattern)),
        match(wamp::match_named(match_name).value_or(wamp::Match::exact)) {}

  bool matches(std::string_view uri) const { return wamp::matches(match, topic, uri); }

  std::string topic;
  wamp::Match match;
};

// The topics of the named stream, or of all. Returns nullopt if the login may not list them.
std::optional<std::vector<TopicPattern>> stored_topics(CliConnection& connection,
                                                       const LoadFlags& flags) {
  std::vector<TopicPattern> patterns;
  try {
    for (const Value& stream : list_streams(connection, flags.connection, 0)) {
      if (!flags.stream.empty() && wamp::text_at(stream, "stream") != flags.stream) continue;
      patterns.emplace_back(wamp::text_at(stream, "topic"), wamp::text_at(stream, "match"));
    }
  } catch (const Error& error) {
    if (status_of(error) != Status::failed) throw connection.exit_for(error);
    if (!flags.stream.empty()) {
      print_notice(fmt::format("cannot check that the topics belong to {}: {}", quote(flags.stream),
                               error.what()));
    }
    return std::nullopt;
  }
  if (patterns.empty() && !flags.stream.empty()) {
    throw CommandExit(Status::failed, "this realm has no stream " + quote(flags.stream));
  }
  return patterns;
}

Descriptor open_input(const std::string& file) {
  if (file.empty() || file == "-") return Descriptor();
  Descriptor input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input) throw bad_input(fmt::format("cannot open {}: {}", quote(file), errno_text()));
  return input;
}

Status run_stream_load(const LoadFlags& flags) {
  const Descriptor file = open_input(flags.file);
  CliConnection connection(flags.connection);
  const Client::Impl& session = Client::Impl::of(connection.client());
  const auto stored = stored_topics(connection, flags);
  const TopicPattern filter(flags.topic,
                            flags.topic.empty() ? "prefix" : client::name_of(flags.match));
  const CallOptions call{.timeout = flags.connection.timeout};

  LinePipeline pipeline(connection, {.outcome = "stored",
                                     .in_flight = flags.in_flight,
                                     .input = file ? file.get() : STDIN_FILENO});
  std::string arguments;
  return pipeline.run([&](std::string_view line) {
    const auto event = parse_event_line(line);
    if (!event) return pipeline.report_gap(line);
    if (!filter.matches(event->topic)) return;
    const auto has_topic = [&](const TopicPattern& one) { return one.matches(event->topic); };
    const bool has_no_stream = stored && std::ranges::none_of(*stored, has_topic);
    if (has_no_stream && !flags.stream.empty()) {
      throw bad_input(fmt::format("stream {} does not store the topic {}", quote(flags.stream),
                                  quote(event->topic)));
    }
    arguments.assign("[").append(event->encoded_topic).append(",").append(event->args);
    arguments.append(",").append(event->kwargs).append("]");
    const auto append = [&](const auto& request) {
      client::check_topic(event->topic);
      request->keeps_encoding = true;  // nothing reads the result
      session.call(request, client::kAppend, {Serializer::json, arguments}, call);
    };
    pipeline.send(MessageShape::of(arguments), append, has_no_stream);
  });
}

}  // namespace

Run define_stream_load(CLI::App& command) {
  const auto flags = std::make_shared<LoadFlags>();
  command.description("Append JSON lines to streams, in order");
  add_text_flag(command, "STREAM", "", flags->stream,
                "The stream that every topic must belong to (default: any)");
  add_text_flag(command, "FILE", "", flags->file, "What to read (default: standard input)");
  add_filter_flags(command, *flags);
  add_in_flight_flag(command, flags->in_flight);
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kLoadExamples) + kStatusHelp);
  return [flags] { return run_stream_load(*flags); };
}

}  // namespace spillway::cli
