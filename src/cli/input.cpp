#include "cli/input.hpp"

#include "base/log.hpp"
#include "cli/flags.hpp"
#include "cli/line_reader.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::cli {
namespace {

// Uses the router's parser, so that binary values are preserved and large integers are not rounded.
Value parse_json(std::string_view text) {
  auto value = wamp::to_value(Serializer::json, text);
  if (value && wamp::to_bytes(Serializer::json, *value)) return std::move(*value);
  if (!Value::accept(text)) throw not_json(text);
  throw bad_input("too deep, or an integer past 64 bits, or a NUL without base64: " + quote(text));
}

// Plain text needs no quotes, but a word that begins like a list, a dictionary or a string must be
// valid JSON.
Value parse_word(std::string_view word) {
  return word.find_first_of("{[\"") == 0 || Value::accept(word) ? parse_json(word) : Value(word);
}

void send_one(CliConnection& connection, const std::function<void(const Request&)>& send,
              const Request& request) {
  try {
    send(request);
  } catch (const Error& error) {
    throw connection.exit_for(error);
  }
}

}  // namespace

void add_request_flags(CLI::App& command, const std::string& uri_name, RequestFlags& flags) {
  command
      .add_option_function<std::string>(
          uri_name, [&flags](const std::string& uri) { flags.uri = uri; },
          "Without it, each line of input names its own")
      ->type_name("");
  add_positional_list(command, "ARG", flags.args,
                      "JSON, or a word; - alone takes one JSON value from each line of input");
  command
      .add_option_function<std::string>(
          "--kwargs", [&flags](const std::string& json) { flags.kwargs = json; },
          "Keyword arguments, as a dictionary")
      ->type_name("JSON");
}

RequestSource::RequestSource(const RequestFlags& flags, RequestKind kind)
    : kind_(std::move(kind)),
      has_uri_(flags.uri && (*flags.uri != "-" || !flags.args.empty())),
      reads_lines_(!has_uri_ || (flags.args.size() == 1 && flags.args.front() == "-") ||
                   (kind_.reads_without_arguments && flags.args.empty() && !flags.kwargs)) {
  given_.uri = flags.uri.value_or("");
  if (flags.kwargs) given_.kwargs = parse_json(*flags.kwargs);
  if (!given_.kwargs.is_object()) throw bad_input("--kwargs must be a dictionary");
  if (reads_lines_) return;
  for (const std::string& word : flags.args) given_.args.push_back(parse_word(word));
}

std::optional<Request> RequestSource::request_in(std::string_view line) const {
  Value value = parse_json(line);
  Request request = given_;
  if (has_uri_) {
    request.args.push_back(std::move(value));
    return request;
  }
  if (value.contains("gap")) return std::nullopt;
  if (!value.contains(kind_.uri_key) || !value[kind_.uri_key].is_string()) {
    throw bad_input(fmt::format(R"(expected {{"{0}": TEXT, "args": LIST, "kwargs": DICTIONARY}}, )"
                                "as the command names no {0}",
                                kind_.uri_key));
  }
  for (auto& [key, member] : value.get_ref<Value::object_t&>()) {
    if (key == kind_.uri_key) {
      request.uri = member.get<std::string>();
    } else if (key == "args") {
      if (!member.is_array()) throw bad_input("\"args\" must be a list");
      request.args = std::move(member);
    } else if (key == "kwargs") {
      if (!member.is_object()) throw bad_input("\"kwargs\" must be a dictionary");
      request.kwargs.update(member);
    } else if (!is_event_metadata(key)) {
      throw bad_input("unknown key " + quote(key));
    }
  }
  return request;
}

Status RequestSource::for_each(CliConnection& connection,
                               const std::function<void(const Request&)>& send) const {
  if (!reads_lines_) {
    send_one(connection, send, given_);
    return Status::success;
  }
  LineReader lines(connection, {.ends_with_output = kind_.prints});
  try {
    while (const auto line = lines.next()) {
      if (const auto request = request_in(*line)) {
        send_one(connection, send, *request);
      } else {
        lines.report_gap(*line);
      }
    }
  } catch (const CommandExit& stop) {
    if (stop.status() == Status::success) throw;
    throw CommandExit(stop.status(), fmt::format("line {}: {}", lines.number(), stop.what()));
  }
  return lines.finish();
}

}  // namespace spillway::cli
