#include "cli/line_pipeline.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/log.hpp"
#include "cli/flags.hpp"
#include "client/errors.hpp"
#include "client/session.hpp"
#include "wamp/codec/readers.hpp"

namespace spillway::cli {
namespace {

constexpr std::uint64_t kMaxLinesInFlight = 100'000;

// Ends the reading. run() then finds the failure among the lines in flight.
CommandExit a_line_has_failed() { return {Status::failed, ""}; }

// After any of these the router may have done what was asked.
bool leaves_doubt(const Error& error) {
  return error.uri() == client::kSessionEnded || error.uri() == client::kTimeout ||
         error.uri() == client::kStorageFailed;
}

// Line numbers in rising order, as runs: "3-7, 9".
class LineRuns {
 public:
  // `follows` says that no other line was sent between this one and the last that was added.
  void add(std::uint64_t number, bool follows) {
    if (!follows) runs_.emplace_back(number, number);
    runs_.back().second = number;
    ++count_;
  }

  // Empty if there are no lines.
  std::string describe(std::string_view fate) const {
    if (count_ == 0) return {};
    std::vector<std::string> runs;
    runs.reserve(runs_.size());
    for (const auto& [first, last] : runs_) {
      runs.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
    }
    return fmt::format("; {} after it {} (line{} {})", count_, fate, count_ == 1 ? "" : "s",
                       fmt::join(runs, ", "));
  }

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> runs_;
  std::uint64_t count_ = 0;
};

}  // namespace

CLI::Option* add_in_flight_flag(CLI::App& command, std::uint64_t& count) {
  return add_count_flag(
             command, "--in-flight", count,
             fmt::format("Lines that may await their acknowledgement (default: {})", count))
      ->check(CLI::Range(std::uint64_t{1}, kMaxLinesInFlight).description(""));
}

MessageShape MessageShape::of(std::string_view json) {
  MessageShape shape{.size = json.size()};
  std::size_t depth = 0;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char next = json[at];
    if (next == '"') at = wamp::closing_quote(json, at);
    if (next == '[' || next == '{') shape.nesting = std::max(shape.nesting, ++depth);
    if (next == ']' || next == '}') --depth;
  }
  return shape;
}

LinePipeline::LinePipeline(CliConnection& connection, Options options)
    : connection_(connection),
      session_(Client::Impl::of(connection.client())),
      options_(std::move(options)),
      lines_(connection, {.input = options_.input, .on_idle = [this] { throw_unless_down_to(0); }}),
      progress_(
          [this] { return fmt::format("{} {}", counted_events(acknowledged_), options_.outcome); },
          // Plain `pub` is quiet, and nothing may be drawn over what the user types.
          options_.in_flight == 1 || ::isatty(options_.input) != 0 ? ProgressLine::Show::never
                                                                   : ProgressLine::Show::always) {}

Status LinePipeline::run(const std::function<void(std::string_view line)>& on_line) {
  try {
    while (const auto line = lines_.next()) on_line(*line);
    throw_unless_down_to(0);
  } catch (const CommandExit& stop) {
    // An earlier line's failure comes first.
    if (!wait_until_in_flight(0)) throw exit_for_failed_line();
    throw CommandExit(stop.status(), fmt::format("line {}: {}; {}, and none after it",
                                                 lines_.number(), stop.what(), count_before()));
  }
  progress_.finish();
  connection_.leave();
  return lines_.finish();
}

void LinePipeline::send(MessageShape shape, const Send& send, bool expected) {
  // A message past the router's limits ends the session, and the answers in flight with it. So each
  // that is larger or deeper than all before it goes alone.
  const bool goes_alone =
      expected || shape.size > largest_.size || shape.nesting > largest_.nesting;
  largest_ = {std::max(largest_.size, shape.size), std::max(largest_.nesting, shape.nesting)};
  if (goes_alone || *has_refusal_) throw_unless_down_to(0);

  auto request = session_.new_request();
  request->on_reply = [has_refusal = has_refusal_](const client::Outcome& outcome, std::uint64_t) {
    if (!outcome) *has_refusal = true;
  };
  try {
    send(request);
  } catch (const Error& error) {
    throw connection_.exit_for(error);
  }
  in_flight_.push_back({lines_.number(), std::move(request)});
  throw_unless_down_to(goes_alone ? 0 : options_.in_flight - 1);
}

bool LinePipeline::wait_until_in_flight(std::size_t count) {
  for (; !in_flight_.empty(); in_flight_.pop_front(), ++acknowledged_) {
    client::Request& oldest = *in_flight_.front().request;
    if (in_flight_.size() <= count && !oldest.settled()) break;
    session_.wait_until_settled(oldest);
    if (oldest.error()) return false;
  }
  progress_.update();
  return true;
}

void LinePipeline::throw_unless_down_to(std::size_t count) {
  if (!wait_until_in_flight(count)) throw a_line_has_failed();
}

CommandExit LinePipeline::exit_for_failed_line() {
  const SentLine failed = std::move(in_flight_.front());
  in_flight_.pop_front();
  LineRuns done;
  LineRuns refused;
  LineRuns doubtful;
  const LineRuns* previous = nullptr;
  for (const SentLine& line : in_flight_) {
    session_.wait_until_settled(*line.request);
    const std::optional<Error> error = line.request->error();
    LineRuns& runs = !error ? done : leaves_doubt(*error) ? doubtful : refused;
    runs.add(line.number, std::exchange(previous, &runs) == &runs);
  }

  const Error error = failed.request->error().value_or(client::session_ended());
  const CommandExit cause = connection_.exit_for(error);
  const std::string maybe = "may or may not be " + options_.outcome;
  std::string message = fmt::format("line {}: {}; ", failed.number, cause.what());
  if (leaves_doubt(error)) message += fmt::format("it {}; ", maybe);
  message += count_before();
  if (in_flight_.empty()) return {cause.status(), message + ", and none after it"};
  return {cause.status(),
          fmt::format("{}{}{}{}; nothing after line {} was sent", message,
                      done.describe(options_.outcome + " too"), refused.describe("refused"),
                      doubtful.describe(maybe), in_flight_.back().number)};
}

std::string LinePipeline::count_before() const {
  return fmt::format("{} {} before it", counted_events(acknowledged_), options_.outcome);
}

}  // namespace spillway::cli
