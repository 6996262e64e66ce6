#include "store/spill/block_writer.hpp"

#include <fcntl.h>

#include <boost/align/align_down.hpp>
#include <boost/align/align_up.hpp>
#include <cerrno>

namespace spillway::store {
namespace {

// For a smaller write, waiting for the disk costs more than the copy that it saves.
constexpr std::size_t kMinDirectBytes = std::size_t{256} << 10;

}  // namespace

BlockWriter::BlockWriter(const Descriptor& file, std::uint64_t position, WritePath path,
                         Block& block)
    : file_(file),
      path_(path),
      block_(block),
      position_(position - position % kAlignment),
      written_(position % kAlignment),
      filled_(written_) {}

bool BlockWriter::put(std::string_view bytes) {
  while (true) {
    const std::size_t taken = bytes.copy(block_.data() + filled_, block_.size() - filled_);
    filled_ += taken;
    bytes.remove_prefix(taken);
    if (bytes.empty()) return true;
    if (!flush()) return false;
    position_ += block_.size();
    written_ = filled_ = 0;
  }
}

bool BlockWriter::flush() {
  if (path_ == WritePath::direct && filled_ - written_ >= kMinDirectBytes) {
    if (!write_cached(boost::alignment::align_up(written_, kAlignment))) return false;
    write_directly(boost::alignment::align_down(filled_, kAlignment));
  }
  return write_cached(filled_);
}

bool BlockWriter::write_cached(std::size_t end) {
  while (written_ < end) {
    const ssize_t count = write_once(end);
    if (count == 0) errno = ENODATA;
    if (count <= 0 && errno != EINTR) return false;
  }
  return true;
}

// Errors are ignored: the cached write that follows handles whatever is left, and reports any real
// fault.
void BlockWriter::write_directly(std::size_t end) {
  if (::fcntl(file_.get(), F_SETFL, O_DIRECT) != 0) return;
  write_once(end);
  ::fcntl(file_.get(), F_SETFL, 0);
}

ssize_t BlockWriter::write_once(std::size_t end) {
  const ssize_t count = ::pwrite(file_.get(), block_.data() + written_, end - written_,
                                 static_cast<off_t>(position_ + written_));
  if (count > 0) written_ += static_cast<std::size_t>(count);
  return count;
}

}  // namespace spillway::store
