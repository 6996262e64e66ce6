// The requests that `pub` and `call` send: one from the command line, or one for each line of
// standard input. Main thread only.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "cli/cli_connection.hpp"

namespace spillway::cli {

struct Request {
  std::string uri;
  Value args = Value::array();
  Value kwargs = Value::object();
};

struct RequestFlags {
  std::optional<std::string> uri;
  std::vector<std::string> args;
  std::optional<std::string> kwargs;
};

struct RequestKind {
  std::string uri_key;                   // "topic" or "procedure", in a line of input
  bool reads_without_arguments = false;  // if false, only the argument `-` reads stdin
  bool prints = false;                   // if true, closing stdout ends the command
};

void add_request_flags(CLI::App& command, const std::string& uri_name, RequestFlags& flags);

class RequestSource {
 public:
  // Throws CommandExit if the command line is invalid.
  RequestSource(const RequestFlags& flags, RequestKind kind);

  // Throws CommandExit, naming the line, at the first that is invalid or that `send` fails on.
  // Returns Status::events_lost if the input held a gap notice.
  Status for_each(CliConnection& connection, const std::function<void(const Request&)>& send) const;

  bool reads_lines() const { return reads_lines_; }
  // Returns nullopt for a gap notice. Throws CommandExit if the line is invalid.
  std::optional<Request> request_in(std::string_view line) const;

 private:
  RequestKind kind_;
  Request given_;
  bool has_uri_;
  bool reads_lines_;
};

}  // namespace spillway::cli
