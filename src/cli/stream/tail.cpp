// `spillway stream tail`.
#include <atomic>
#include <filesystem>
#include <memory>
#include <utility>

#include "base/log.hpp"
#include "cli/flags.hpp"
#include "cli/output.hpp"
#include "cli/stop_signal.hpp"
#include "cli/stream/stream.hpp"
#include "client/errors.hpp"
#include "client/reconnector.hpp"
#include "client/streams/follow_loop.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kTailExamples = R"(Examples:
  spillway stream tail orders
      Print each new event, also across lost connections and restarts of the router.
  spillway stream tail orders --after 0 --topic shop.order. --match prefix --count 10
      Print the ten oldest events whose topics begin with "shop.order.".

)";

constexpr std::chrono::milliseconds kTailRedraw{200};

struct TailFlags : StreamFlags {
  std::optional<std::uint64_t> after;
  std::uint64_t count = 0;  // zero: no end
};

bool is_worth_another_try(const Error& error) {
  const std::string& uri = error.uri();
  return client::is_passing_end(uri) || client::is_passing_refusal(uri) ||
         uri == client::kSessionEnded || uri == client::kStorageFailed;
}

// Prints on the client's thread, so that a slow reader sets the pace.
class StreamTail final : public client::FollowLoop {
 public:
  explicit StreamTail(const TailFlags& flags)
      : FollowLoop([this](ClientOptions options) { return connect(std::move(options)); },
                   {.stream = flags.stream,
                    .after = flags.after.value_or(0) > 0 ? flags.after : std::nullopt,
                    .on_gap = [this](const Gap& gap) { print_gap(gap); },
                    .on_error = [this](const std::exception_ptr& thrown) { on_error(thrown); },
                    .client = client_options(flags.connection),
                    .topic = flags.topic,
                    .match = flags.match,
                    .only_new = !flags.after}),
        flags_(flags) {}

  Status follow_until_stopped() {
    ProgressLine progress(
        [this] {
          return fmt::format("{} printed, at sequence {}", counted_events(printed_),
                             position().value_or(0));
        },
        ProgressLine::Show::beside_output);
    start();
    try {
      while (!ending_.wait(
          {.timeout = progress.is_live() ? std::optional(kTailRedraw) : std::nullopt})) {
        progress.update();
      }
    } catch (const CommandExit& end) {
      stop();
      if (end.status() != Status::success) throw;
    }
    return has_gap_ ? Status::events_lost : Status::success;
  }

 private:
  Client connect(ClientOptions options) {
    // The file may have a newer token by now. A pipe can be read only once.
    std::error_code ignored;
    if (has_followed_ && std::filesystem::is_regular_file(flags_.connection.secret_file, ignored)) {
      options.secret = client_options(flags_.connection).secret;
    }
    try {
      return connect_to(flags_.connection.url, {})(std::move(options));
    } catch (const Error& error) {
      if (has_followed_ && is_worth_another_try(error)) throw;
      throw cannot_join(flags_.connection, error);
    }
  }

  void on_following(std::uint64_t after) override {
    print_notice(fmt::format("{}following {} after sequence {}",
                             std::exchange(has_followed_, true) ? "reconnected, and " : "",
                             flags_.stream, after));
  }

  void on_event(const client::EncodedEvent& event) override {
    std::string line;
    append_json_line(line, event.bytes);
    print(line);
    if (++printed_ == flags_.count) end_with({Status::success, ""});
  }

  void print_gap(const Gap& gap) {
    has_gap_ = true;
    print_notice(describe_gap(gap));
  }

  void on_error(const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const CommandExit& reason) {
      end_with(reason);
    } catch (const Error& error) {
      if (has_followed_ && is_worth_another_try(error)) {
        return print_notice(fmt::format("not following: {}; trying again", error.what()));
      }
      end_with({status_after(error), error.what()});
    } catch (const std::exception& error) {
      end_with({Status::failed, error.what()});
    }
  }

  Status status_after(const Error& error) const {
    const std::string& uri = error.uri();
    // The stream was restored from an older copy, and lacks events that were printed.
    if (has_followed_ && (uri == "spillway.error.behind" || uri == "spillway.error.rewound")) {
      return Status::events_lost;
    }
    const bool has_ended =
        uri == client::kNetworkFailure || uri.find(".close.") != std::string::npos;
    return has_ended ? Status::disconnected : status_of(error);
  }

  void end_with(const CommandExit& reason) {
    stop();
    ending_.stop(reason);
  }

  const TailFlags flags_;
  StopSignal ending_;
  bool has_followed_ = false;  // only the loop's thread uses it
  std::atomic<bool> has_gap_ = false;
  std::atomic<std::uint64_t> printed_ = 0;
};

}  // namespace

Run define_stream_tail(CLI::App& command) {
  const auto flags = std::make_shared<TailFlags>();
  command.description("Print a stream's events as JSON lines, as they are stored");
  command.add_option("STREAM", flags->stream, "The stream's name")->type_name("")->required();
  add_filter_flags(command, *flags);
  add_after_flag(command, flags->after,
                 "Start after this event, or with 0 at the oldest (default: only new events)");
  add_count_flag(command, "--count", flags->count, "Exit after this many events");
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kTailExamples) + kStatusHelp);
  return [flags] { return std::make_shared<StreamTail>(*flags)->follow_until_stopped(); };
}

}  // namespace spillway::cli
