#include "cli/output.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "cli/status.hpp"
#include "client/errors.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::cli {
namespace {

// JSON allows DEL and the C1 controls unescaped, and some terminals interpret them.
std::string with_controls_escaped(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size() + 1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const auto next = static_cast<unsigned char>(at + 1 < text.size() ? text[at + 1] : '\0');
    if (byte < 0x20 || byte == 0x7f) {
      escaped += fmt::format("\\u{:04x}", byte);
    } else if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {
      escaped += fmt::format("\\u{:04x}", next);
      ++at;
    } else {
      escaped += text[at];
    }
  }
  return escaped;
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
  write_all(STDERR_FILENO, "spillway: " + with_controls_escaped(remark) + '\n');
}

JsonLine& JsonLine::add(std::string_view key, const Value& value) {
  const auto json = wamp::to_bytes(Serializer::json, value);
  if (!json) throw Error(client::kInvalidArgument, "what was received cannot be written as JSON");
  members_ += fmt::format("{}\"{}\":{}", members_.empty() ? "" : ",", key, *json);
  return *this;
}

void JsonLine::print() const { cli::print('{' + with_controls_escaped(members_) + "}\n"); }

}  // namespace spillway::cli
