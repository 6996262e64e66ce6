#include "config/text_file.hpp"

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "config/units.hpp"

namespace spillway::config {
namespace {

constexpr std::size_t kMaxFileSize = std::size_t{16} << 20;

}  // namespace

Expected<std::string> read_text_file(const std::filesystem::path& path) {
  const auto failure = [&](const std::string& cause) {
    return Failure{fmt::format("cannot read {}: {}", path.string(), cause)};
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(path.c_str(), "rbe")};
  if (!file) return failure(errno_text());

  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    text.append(block.data(), size);
    if (text.size() > kMaxFileSize) {
      return failure("it is larger than the limit of " + format_size(kMaxFileSize));
    }
  }
  if (std::ferror(file.get()) != 0) return failure(errno_text());
  return text;
}

Expected<std::string> reread_text_file(const std::filesystem::path& path) {
  // A drained pipe or a half-rewritten file would read as the defaults, which admit anyone.
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {
    return Failure{fmt::format("cannot read {} again: it is not a regular file", path.string())};
  }
  auto text = read_text_file(path);
  if (text && text->empty()) return Failure{path.string() + " is empty"};
  return text;
}

Expected<std::string> read_secret_file(const std::filesystem::path& path) {
  const auto text = read_text_file(path);
  if (!text) return text.error();
  const std::string_view lines = without_byte_order_mark(*text);
  return std::string(lines.substr(0, lines.find_last_not_of("\r\n") + 1));
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace spillway::config
