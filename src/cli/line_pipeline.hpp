// Sends an acknowledged request for each line of input, many at a time and in order. At the first
// failure it stops, and says what became of every line that it has sent. Main thread only.
#pragma once

#include <CLI/CLI.hpp>
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "cli/cli_connection.hpp"
#include "cli/line_reader.hpp"
#include "cli/output.hpp"
#include "client/request.hpp"

namespace spillway::cli {

// Its help gives the present value of `count` as the default.
CLI::Option* add_in_flight_flag(CLI::App& command, std::uint64_t& count);

// What a router has limits on.
struct MessageShape {
  // `json` is valid.
  static MessageShape of(std::string_view json);

  std::size_t size = 0;
  std::size_t nesting = 0;
};

class LinePipeline {
 public:
  struct Options {
    std::string outcome;  // what an acknowledged event is: "stored" or "published"
    std::uint64_t in_flight = 1;
    int input = STDIN_FILENO;
  };
  using Send = std::function<void(const std::shared_ptr<client::Request>&)>;

  LinePipeline(CliConnection& connection, Options options);

  // Passes each line to `on_line`, which calls the methods below or throws CommandExit. Leaves the
  // realm once all are acknowledged.
  Status run(const std::function<void(std::string_view line)>& on_line);

  // Has `send` send the current line. If its refusal is `expected`, nothing else is in flight with
  // it, so that no later line gets past it.
  void send(MessageShape shape, const Send& send, bool expected = false);
  void report_gap(std::string_view line) { lines_.report_gap(line); }

 private:
  struct SentLine {
    std::uint64_t number = 0;
    std::shared_ptr<client::Request> request;
  };

  // Waits until at most `count` are in flight. Stops early at one that has failed, which stays
  // first.
  bool wait_until_in_flight(std::size_t count);
  void throw_unless_down_to(std::size_t count);
  // The exit for the first line in flight, which has failed.
  CommandExit exit_for_failed_line();
  std::string count_before() const;

  CliConnection& connection_;
  Client::Impl& session_;
  const Options options_;
  LineReader lines_;
  ProgressLine progress_;
  std::deque<SentLine> in_flight_;
  // Set on the client's thread, since a refusal can overtake the acknowledgements before it.
  const std::shared_ptr<std::atomic<bool>> has_refusal_ = std::make_shared<std::atomic<bool>>();
  MessageShape largest_;
  std::uint64_t acknowledged_ = 0;
};

}  // namespace spillway::cli
