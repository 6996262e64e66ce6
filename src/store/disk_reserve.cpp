#include "store/disk_reserve.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/descriptor.hpp"

namespace spillway::store {
namespace {

// A failed allocation reserves nothing, so small steps get the most of a nearly full disk.
constexpr std::int64_t kAllocationStep = std::int64_t{64} << 10;

}  // namespace

bool DiskReserve::refill() {
  const std::scoped_lock lock(mutex_);
  if (!complete_) allocate();
  return complete_;
}

void DiskReserve::lend(const std::function<void(std::int64_t)>& work) {
  const std::scoped_lock lock(mutex_);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path_, error);
  if (!error) std::filesystem::resize_file(path_, 0, error);
  complete_ = false;
  work(error ? 0 : static_cast<std::int64_t>(size));
  allocate();
}

void DiskReserve::allocate() {
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  int error = file ? 0 : errno;
  for (off_t size = ::lseek(file.get(), 0, SEEK_END); error == 0 && size < kBytes;
       size += kAllocationStep) {
    error = ::posix_fallocate(file.get(), size, kAllocationStep);
  }
  // A reserve would not help with any other error, so such an error must not block writes.
  complete_ = error != ENOSPC && error != EDQUOT;
}

}  // namespace spillway::store
