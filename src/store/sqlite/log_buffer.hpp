// SQLite writes each page of a commit to its log with two system calls. This file system shim
// gathers those into a few large writes. Each thread has its own buffer.
#pragma once

namespace spillway::store::sqlite {

// The name to open a database with. The shim is SQLite's `unix` file system in all else.
const char* buffering_file_system();

// While one exists, this thread's writes to a log wait for the log's next sync or read. It must
// span no more than one COMMIT with `synchronous = FULL`, which syncs before any reader sees the
// commit.
class LogBuffer {
 public:
  LogBuffer();
  LogBuffer(const LogBuffer&) = delete;
  LogBuffer& operator=(const LogBuffer&) = delete;
  // Drops what a failed commit has left.
  ~LogBuffer();
};

}  // namespace spillway::store::sqlite
