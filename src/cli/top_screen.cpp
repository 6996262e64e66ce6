#include "cli/top_screen.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>

#include "base/log.hpp"
#include "cli/output.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cli {
namespace {

// The title, a blank line, the headings, and the cursor's line.
constexpr std::size_t kLinesBesideRows = 4;
constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

termios saved_termios;

void restore_keyboard() { ::tcsetattr(STDIN_FILENO, TCSANOW, &saved_termios); }

void restore_keyboard_and_end(int number) {
  restore_keyboard();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

winsize window_size() {
  winsize size{};
  const bool is_known = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

// Escapes to printable ASCII, so that the terminal interprets nothing and a byte is a column.
std::string sanitize(std::string_view text) {
  const std::string quoted = quote(text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string text_cell(const Value& row, std::string_view key) {
  const Value* value = wamp::find(row, key);
  return value != nullptr && value->is_string() ? sanitize(value->get<std::string>()) : "-";
}

std::string scaled(std::uint64_t count, double step, const std::array<const char*, 5>& units) {
  auto amount = static_cast<double>(count);
  std::size_t unit = 0;
  for (; amount >= 1000 && unit + 1 < units.size(); ++unit) amount /= step;
  return fmt::format("{:.{}f}{}", amount, unit > 0 && amount < 100 ? 1 : 0, units.at(unit));
}

std::string brief_count(std::uint64_t count) {
  return scaled(count, 1000, {"", "k", "M", "G", "T"});
}

std::string brief_size(std::uint64_t bytes) {
  return scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string brief_age(std::uint64_t milliseconds) {
  if (milliseconds < 1000) return fmt::format("{}ms", milliseconds);
  if (milliseconds < 600'000) return fmt::format("{}s", milliseconds / 1000);
  return fmt::format("{}m", milliseconds / 60'000);
}

// The most important columns come first, and fit in 80 characters.
constexpr std::string_view kColumns =
    "{:<16} {:<12.12} {:<9.9} {:>6} {:>7} {:>7} {:>7} {:>6}  {:>6} {:>6} {:<11.11} {:<12.12} {}";
constexpr std::string_view kInputColumns = "{:<16} {:<12.12} {:>7} {:>8} {:>7} {:<9} {:<12.12} {}";

std::string headings(bool shows_input) {
  if (shows_input) {
    return fmt::format(kInputColumns, "SESSION", "AUTHID", "PER_SEC", "RECEIVED", "BYTES",
                       "THROTTLED", "ROLE", "PEER");
  }
  return fmt::format(kColumns, "SESSION", "AUTHID", "CAUSE", "QUEUED", "BYTES", "SPILLED",
                     "DROPPED", "OLDEST", "UNCONF", "SENT", "POLICY", "ROLE", "PEER");
}

std::string input_row_text(const Value& row) {
  return fmt::format(kInputColumns, wamp::uint_at(row, "session"), text_cell(row, "authid"),
                     brief_count(wamp::uint_at(row, "received_per_s")),
                     brief_count(wamp::uint_at(row, "received")),
                     brief_size(wamp::uint_at(row, "received_bytes")),
                     wamp::is_set(row, "throttled") ? "yes" : "no", text_cell(row, "authrole"),
                     text_cell(row.value("transport", Value()), "peer"));
}

std::string row_text(const Value& row) {
  const bool has_checkpoints = row.value("unconfirmed", Value()).is_number();
  // What a stalled client has not read is older than its backlog, if it has one at all.
  const std::uint64_t oldest =
      wamp::uint_at(row, wamp::is_set(row, "stalled") ? "unconfirmed_ms" : "oldest_ms");
  return fmt::format(
      kColumns, wamp::uint_at(row, "session"), text_cell(row, "authid"), text_cell(row, "cause"),
      brief_count(wamp::uint_at(row, "queued_events")),
      brief_size(wamp::uint_at(row, "queued_bytes")),
      brief_size(wamp::uint_at(row, "spilled_bytes")), brief_count(wamp::uint_at(row, "dropped")),
      brief_age(std::max(oldest, wamp::uint_at(row, "oldest_ms"))),
      has_checkpoints ? brief_count(wamp::uint_at(row, "unconfirmed")) : "-",
      brief_count(wamp::uint_at(row, "sent")), text_cell(row, "policy"), text_cell(row, "authrole"),
      text_cell(row.value("transport", Value()), "peer"));
}

}  // namespace

TopScreen::TopScreen() {
  // A background job would be stopped for changing the terminal's settings.
  if (::tcgetpgrp(STDIN_FILENO) == ::getpgrp() && ::tcgetattr(STDIN_FILENO, &saved_termios) == 0) {
    for (const int number : kEndingSignals) std::signal(number, restore_keyboard_and_end);
    termios keys = saved_termios;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    keyboard_ = STDIN_FILENO;
  }
  write_all(STDOUT_FILENO, "\x1b[2J");
}

TopScreen::~TopScreen() {
  if (keyboard_ >= 0) restore_keyboard();
}

std::size_t TopScreen::capacity() {
  return std::max<std::size_t>(window_size().ws_row, kLinesBesideRows + 1) - kLinesBesideRows;
}

void TopScreen::draw(std::string_view title, const Value& rows, bool shows_input) const {
  // The erase-to-end-of-line code would delete the last character of a full-width line.
  const std::size_t width = window_size().ws_col - 1U;
  std::string screen = "\x1b[H";
  const auto add_line = [&](std::string_view style, std::string_view text) {
    screen += fmt::format("{}{}\x1b[0m\x1b[K\n", style, text.substr(0, width));
  };
  add_line("", sanitize(title) + (keyboard_ >= 0 ? "; q quits" : ""));
  add_line("", "");
  add_line("\x1b[7m", headings(shows_input));
  for (const Value& row : rows) {
    const bool stands_out =
        shows_input ? wamp::is_set(row, "throttled") : text_cell(row, "cause") == "transport";
    add_line(stands_out ? "\x1b[1m" : "", shows_input ? input_row_text(row) : row_text(row));
  }
  print(screen + "\x1b[J");
}

bool TopScreen::read_quit_key() const {
  char key = 0;
  return ::read(keyboard_, &key, 1) <= 0 || key == 'q' || key == 'Q';
}

}  // namespace spillway::cli
