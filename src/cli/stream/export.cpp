// `spillway stream export`.
#include <algorithm>
#include <memory>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "cli/output.hpp"
#include "cli/stream/stream.hpp"
#include "client/session.hpp"
#include "client/streams/encoded_page.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kExportExamples = R"(Examples:
  spillway stream export orders > orders.jsonl
      Write every event that the stream holds now, one a line. `spillway stream load` reads them.
  spillway stream export orders --topic shop.order.paid --after 5000 | jq .args
      Write one topic's events after sequence 5000.

Each gap is named on standard error, and makes the status 5. A closed pipe makes it 1.

)";

constexpr std::size_t kExportPageEvents = 4096;

struct ExportFlags : StreamFlags {
  std::optional<std::uint64_t> after;
};

class StreamExport {
 public:
  explicit StreamExport(const ExportFlags& flags)
      : flags_(flags),
        connection_(flags.connection),
        read_{.topic = flags.topic, .match = flags.match, .limit = kExportPageEvents} {
    if (flags.after.value_or(0) > 0) read_.after = flags.after;
  }

  Status run() {
    client::EncodedPage page = read();
    const std::uint64_t start = read_.after.value_or(page.first_sequence - 1);
    end_ = page.current_sequence;
    for (write(page); page.after < end_; write(page)) {
      page = read();
      if (page.current_sequence < end_) {
        throw CommandExit(Status::events_lost, "the stream has gone back during the export");
      }
    }

    // Without a filter, each sequence is either written, or in a gap, or not for this login.
    if (flags_.topic.empty() && end_ > start + written_ + missing_) {
      print_notice(fmt::format("left out {} that this login may not see",
                               counted_events(end_ - start - written_ - missing_)));
    }
    progress_.finish();
    if (!has_gap_) return Status::success;
    throw CommandExit(Status::events_lost,
                      fmt::format("exported {}, with gaps", counted_events(written_)));
  }

 private:
  client::EncodedPage read() {
    try {
      return client::read_page(Client::Impl::of(connection_.client()), flags_.stream, read_,
                               {.timeout = flags_.connection.timeout});
    } catch (const Error& error) {
      const CommandExit cause = connection_.exit_for(error);
      if (end_ == 0) throw CommandExit(cause);
      throw CommandExit(cause.status(),
                        fmt::format("{}; exported {}, up to sequence {}", cause.what(),
                                    counted_events(written_), read_.after.value_or(0)));
    }
  }

  void write(const client::EncodedPage& page) {
    for (const Gap& gap : page.gaps) {
      const std::uint64_t sequence = wamp::uint_at(gap.details, "sequence");
      if (sequence > end_) continue;
      print_notice(describe_gap(gap));
      has_gap_ = true;
      missing_ += std::min(gap.dropped.value_or(0), end_ + 1 - sequence);
    }
    std::string lines;
    for (const client::EncodedEvent& event : page.events) {
      if (event.sequence > end_) break;
      append_json_line(lines, event.bytes);
      ++written_;
    }
    // Unlike a reader of `tail`, one that goes away here has an incomplete copy.
    if (const int error = write_all(STDOUT_FILENO, lines)) {
      throw CommandExit(Status::failed, "cannot write the output: " + errno_text(error));
    }
    read_.after = page.after;
    read_.after_publication.reset();
    if (!page.events.empty()) read_.after_publication = page.events.back().publication;
    progress_.update();
  }

  std::string describe_progress() const {
    return fmt::format("{} exported, at sequence {} of {}", counted_events(written_),
                       std::min(read_.after.value_or(0), end_), end_);
  }

  const ExportFlags& flags_;
  CliConnection connection_;
  ReadOptions read_;
  ProgressLine progress_{[this] { return describe_progress(); }, ProgressLine::Show::beside_output};
  std::uint64_t end_ = 0;  // the stream's last sequence when the export began
  std::uint64_t written_ = 0;
  std::uint64_t missing_ = 0;
  bool has_gap_ = false;
};

}  // namespace

Run define_stream_export(CLI::App& command) {
  const auto flags = std::make_shared<ExportFlags>();
  command.description("Write the events that a stream holds as JSON lines");
  command.add_option("STREAM", flags->stream, "The stream's name")->type_name("")->required();
  add_filter_flags(command, *flags);
  add_after_flag(command, flags->after, "Start after this event (default: 0, at the oldest)");
  add_connection_flags(command, flags->connection);
  command.footer(std::string(kExportExamples) + kStatusHelp);
  return [flags] { return StreamExport(*flags).run(); };
}

}  // namespace spillway::cli
