#include "cli/output.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <utility>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "cli/status.hpp"
#include "client/errors.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::cli {
namespace {

constexpr std::chrono::milliseconds kProgressInterval{100};
constexpr std::string_view kEraseLine = "\r\x1b[K";

std::mutex standard_error_mutex;
bool is_progress_shown = false;

// JSON allows DEL and the C1 controls unescaped, and some terminals interpret them. In valid JSON a
// control character below the space can only be white space, which `is_json` leaves out.
void append_escaped(std::string& out, std::string_view text, bool is_json) {
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    auto code = static_cast<unsigned char>(text[at]);
    if (code >= 0x20 && code != 0x7f && code != 0xc2) continue;
    const std::size_t start = at;
    if (code == 0xc2) {
      code = static_cast<unsigned char>(at + 1 < text.size() ? text[at + 1] : '\0');
      if (code < 0x80 || code >= 0xa0) continue;
      ++at;
    }
    out += text.substr(copied, start - copied);
    copied = at + 1;
    if (!is_json || code >= 0x20) out += fmt::format("\\u{:04x}", code);
  }
  out += text.substr(copied);
}

// Replaces the progress line, if one is shown. Text without a final newline becomes the new one.
void write_standard_error(const std::string& text) {
  const std::lock_guard lock(standard_error_mutex);
  write_all(STDERR_FILENO, is_progress_shown ? std::string(kEraseLine) + text : text);
  is_progress_shown = !text.empty() && !text.ends_with('\n');
}

}  // namespace

int write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {  // another process may have made the descriptor non-blocking
      pollfd room{.fd = descriptor, .events = POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

void print(std::string_view text) {
  const int error = write_all(STDOUT_FILENO, text);
  if (error == 0) return;
  if (error == EPIPE || error == ECONNRESET) throw CommandExit(Status::success, "");
  throw CommandExit(Status::failed, "cannot write the output: " + errno_text(error));
}

void print_notice(std::string_view remark) {
  std::string line = "spillway: ";
  append_escaped(line, remark, /*is_json=*/false);
  write_standard_error(line + '\n');
}

std::string counted_events(std::uint64_t count) {
  return fmt::format("{} event{}", count, count == 1 ? "" : "s");
}

void append_json_line(std::string& out, std::string_view json) {
  append_escaped(out, json, /*is_json=*/true);
  out += '\n';
}

ProgressLine::ProgressLine(std::function<std::string()> describe, Show show)
    : describe_(std::move(describe)),
      is_terminal_(show != Show::never && ::isatty(STDERR_FILENO) != 0),
      is_live_(is_terminal_ && (show == Show::always || ::isatty(STDOUT_FILENO) == 0)) {}

ProgressLine::~ProgressLine() { write_standard_error(""); }

void ProgressLine::update() {
  if (!is_live_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kProgressInterval;
  write_standard_error(describe_());
}

void ProgressLine::finish() {
  is_live_ = false;
  if (is_terminal_) write_standard_error(describe_() + '\n');
}

JsonLine& JsonLine::add(std::string_view key, const Value& value) {
  const auto json = wamp::to_bytes(Serializer::json, value);
  if (!json) throw Error(client::kInvalidArgument, "what was received cannot be written as JSON");
  members_ += fmt::format("{}\"{}\":{}", members_.empty() ? "" : ",", key, *json);
  return *this;
}

void JsonLine::print() const {
  std::string line;
  append_json_line(line, '{' + members_ + '}');
  cli::print(line);
}

}  // namespace spillway::cli
