#include "cli/input.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "config/text_file.hpp"
#include "config/units.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::cli {
namespace {

constexpr std::size_t kMaxLineLength = std::size_t{64} << 20;

CommandExit bad_input(const std::string& cause) { return {Status::bad_usage, cause}; }

// Uses the router's parser, so that binary values are preserved and large integers are not rounded.
Value parse_json(std::string_view text) {
  auto value = wamp::to_value(Serializer::json, text);
  if (value && wamp::to_bytes(Serializer::json, *value)) return std::move(*value);
  if (!Value::accept(text)) throw bad_input("not JSON: " + quote(text));
  throw bad_input("too deep, or an integer past 64 bits, or a NUL without base64: " + quote(text));
}

// Plain text needs no quotes, but a word that begins like a list, a dictionary or a string must be
// valid JSON.
Value parse_word(std::string_view word) {
  return word.find_first_of("{[\"") == 0 || Value::accept(word) ? parse_json(word) : Value(word);
}

class LineReader {
 public:
  LineReader(const CliConnection& connection, bool ends_with_output)
      : connection_(connection), ends_with_output_(ends_with_output) {}

  // The view lasts until the next call.
  std::optional<std::string_view> next() {
    std::size_t end = buffer_.find('\n', start_);
    while (end == std::string::npos && !ended_ && buffer_.size() - start_ <= kMaxLineLength) {
      buffer_.erase(0, std::exchange(start_, 0));
      const std::size_t searched = buffer_.size();
      read_more();
      end = buffer_.find('\n', searched);
    }
    if (start_ >= buffer_.size()) return std::nullopt;
    const std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
    if (line.size() > kMaxLineLength)
      throw bad_input("longer than " + config::format_size(kMaxLineLength));
    start_ += line.size() + 1;
    return line;
  }

 private:
  void read_more() {
    connection_.wait({.input = STDIN_FILENO, .ends_with_output = ends_with_output_});
    std::array<char, 65536> block;
    const ssize_t size = ::read(STDIN_FILENO, block.data(), block.size());
    if (size >= 0) {
      buffer_.append(block.data(), static_cast<std::size_t>(size));
      ended_ = size == 0;
    } else if (errno != EINTR && errno != EAGAIN) {
      throw bad_input("cannot read: " + errno_text());
    }
  }

  const CliConnection& connection_;
  bool ends_with_output_;
  std::string buffer_;
  std::size_t start_ = 0;
  bool ended_ = false;
};

// If the session has ended, report why, which is more useful than the request's error.
void send_one(CliConnection& connection, const std::function<void(const Request&)>& send,
              const Request& request) {
  try {
    send(request);
  } catch (const Error& error) {
    if (status_of(error) == Status::disconnected) connection.leave();
    throw CommandExit(status_of(error), error.what());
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

// Returns nullopt for a gap notice.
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
    } else if (key != "publication" && key != "details") {  // which `sub` adds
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
  if (::isatty(STDIN_FILENO) != 0) print_notice("reading JSON lines; Ctrl-D ends them");
  LineReader lines(connection, kind_.prints);
  Status status = Status::success;
  bool is_empty = true;
  std::uint64_t number = 1;
  try {
    for (; const auto next = lines.next(); ++number) {
      // Concatenated files have a byte-order mark at the start of each.
      const std::string_view line = config::without_byte_order_mark(*next);
      if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
      is_empty = false;
      if (const auto request = request_in(line)) {
        send_one(connection, send, *request);
      } else {
        print_notice(fmt::format("line {}: the input has lost events: {}", number, line));
        status = Status::events_lost;
      }
    }
  } catch (const CommandExit& stop) {
    if (stop.status() == Status::success) throw;
    throw CommandExit(stop.status(), fmt::format("line {}: {}", number, stop.what()));
  }
  if (is_empty) print_notice("the input was empty, so nothing was sent");
  return status;
}

}  // namespace spillway::cli
