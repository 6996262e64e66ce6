#include "store/sqlite/log_buffer.hpp"

#include <sqlite3.h>

#include <mutex>
#include <string>

namespace spillway::store::sqlite {
namespace {

// SQLite's own write takes less than 128 KiB at a time.
constexpr std::size_t kMaxBufferedBytes = std::size_t{120} << 10;

struct PendingWrite {
  bool is_allowed = false;
  sqlite3_file* file = nullptr;
  sqlite3_int64 offset = 0;
  std::string bytes;
};

PendingWrite& pending_write() {
  thread_local PendingWrite pending;
  return pending;
}

// Set when the first log is opened.
const sqlite3_io_methods* plain_methods = nullptr;

int flush_pending() {
  PendingWrite& pending = pending_write();
  if (pending.bytes.empty()) return SQLITE_OK;
  const int status = plain_methods->xWrite(pending.file, pending.bytes.data(),
                                           static_cast<int>(pending.bytes.size()), pending.offset);
  pending.bytes.clear();
  return status;
}

int write_to_log(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  PendingWrite& pending = pending_write();
  if (!pending.is_allowed) return plain_methods->xWrite(file, data, size, offset);
  const auto count = static_cast<std::size_t>(size);
  if (file != pending.file || offset != pending.offset + std::ssize(pending.bytes) ||
      pending.bytes.size() + count > kMaxBufferedBytes) {
    if (const int status = flush_pending(); status != SQLITE_OK) return status;
    pending.file = file;
    pending.offset = offset;
  }
  pending.bytes.append(static_cast<const char*>(data), count);
  return SQLITE_OK;
}

template <auto Method, class... Arguments>
int after_flush(sqlite3_file* file, Arguments... arguments) {
  const int status = flush_pending();
  return status == SQLITE_OK ? (plain_methods->*Method)(file, arguments...) : status;
}

// What SQLite writes after a sync must not wait, since no other sync may follow.
int sync_log(sqlite3_file* file, int flags) {
  pending_write().is_allowed = false;
  return after_flush<&sqlite3_io_methods::xSync>(file, flags);
}

int open_file(sqlite3_vfs* shim, const char* name, sqlite3_file* file, int flags, int* out_flags) {
  auto* plain = static_cast<sqlite3_vfs*>(shim->pAppData);
  const int status = plain->xOpen(plain, name, file, flags, out_flags);
  if (status != SQLITE_OK || (flags & SQLITE_OPEN_WAL) == 0) return status;
  static const sqlite3_io_methods kBuffering = [file] {
    plain_methods = file->pMethods;
    sqlite3_io_methods methods = *plain_methods;
    methods.xWrite = write_to_log;
    methods.xRead = after_flush<&sqlite3_io_methods::xRead>;
    methods.xSync = sync_log;
    methods.xTruncate = after_flush<&sqlite3_io_methods::xTruncate>;
    methods.xFileSize = after_flush<&sqlite3_io_methods::xFileSize>;
    return methods;
  }();
  if (file->pMethods == plain_methods) file->pMethods = &kBuffering;
  return status;
}

}  // namespace

const char* buffering_file_system() {
  static sqlite3_vfs shim;
  static std::once_flag registered;
  std::call_once(registered, [] {
    // Only unix's open() reads `pAppData`, so its other methods can serve the shim as they are.
    sqlite3_vfs* plain = sqlite3_vfs_find("unix");
    shim = *plain;
    shim.zName = "spillway";
    shim.pAppData = plain;
    shim.xOpen = open_file;
    sqlite3_vfs_register(&shim, 0);
  });
  return shim.zName;
}

LogBuffer::LogBuffer() { pending_write().is_allowed = true; }

LogBuffer::~LogBuffer() {
  PendingWrite& pending = pending_write();
  pending.is_allowed = false;
  pending.bytes.clear();
}

}  // namespace spillway::store::sqlite
