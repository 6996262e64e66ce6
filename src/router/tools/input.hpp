// What `pub` and `call` send: one request from the command line, or one for each line of standard
// input. For the main thread.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <optional>
#include <spillway/value.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "router/tools/connection.hpp"

namespace spillway::router::tools {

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
  bool reads_without_arguments = false;  // or else it reads lines only for the argument `-`
  bool prints = false;                   // so it ends when its output is closed
};

void add_request_flags(CLI::App& command, const std::string& uri_name, RequestFlags& flags);

class Requests {
 public:
  // Throws Stop if the command line is wrong.
  Requests(const RequestFlags& flags, RequestKind kind);

  // Throws Stop, which names the line, at the first that is wrong or that `send` fails on.
  // Returns Status::events_lost if the input held a gap notice.
  Status for_each(Connection& connection, const std::function<void(const Request&)>& send) const;

 private:
  std::optional<Request> request_in(std::string_view line) const;

  RequestKind kind_;
  Request given_;
  bool has_uri_;
  bool reads_lines_;
};

}  // namespace spillway::router::tools
