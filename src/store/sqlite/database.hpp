// A connection to SQLite, with its prepared statements. One thread at a time may use it.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>

#include "base/expected.hpp"
#include "store/records.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace spillway::store::sqlite {

// Caught by the transaction, which turns it into a Failure for each request.
class DatabaseError : public std::runtime_error {
 public:
  enum class Cause : std::uint8_t {
    other,
    disk,  // the disk is full, or has failed
    lock,  // another program holds a lock
    damage,
  };

  explicit DatabaseError(const std::string& message, Cause cause = Cause::other)
      : std::runtime_error(message), cause_(cause) {}

  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

// A row has failed its checksum. This fails one request, and the transaction can go on.
class DamagedRecord : public DatabaseError {
 public:
  explicit DamagedRecord(const std::string& record)
      : DatabaseError(record + " is damaged", Cause::damage) {}
};

inline Failure store_failure(const std::exception& error) {
  return {std::string("the store failed: ") + error.what()};
}

struct Blob {
  std::string_view bytes;
};

// A running statement. Text and blobs are not copied: bound values must outlive it, and values that
// are read are valid until the next row.
class Rows {
 public:
  template <class... Values>
  explicit Rows(sqlite3_stmt* statement, const Values&... values) : statement_(statement) {
    (bind(values), ...);
  }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  bool next();

  int columns() const;
  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  std::uint64_t count(int column) const { return static_cast<std::uint64_t>(integer(column)); }
  Time time(int column) const { return Time{Time::duration{integer(column)}}; }
  std::string_view bytes(int column) const;
  // Reads three columns: the serializer, the args and the kwargs.
  wamp::OwnedPayload payload(int column) const;

 private:
  template <class T>
  std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>> bind(T value) {
    bind_integer(static_cast<std::int64_t>(value));
  }
  template <class T>
  void bind(const std::optional<T>& value) {
    if (value) return bind(*value);
    bind_null();
  }
  void bind(Time time) { bind_integer(time.time_since_epoch().count()); }
  void bind(std::string_view text);
  void bind(Blob blob);
  // Binds three parameters.
  void bind(const wamp::OwnedPayload& payload);
  void bind_integer(std::int64_t value);
  void bind_null();
  void check(int status) const;

  sqlite3_stmt* statement_;
  int bound_ = 0;
};

class Database {
 public:
  enum class Access : std::uint8_t {
    write,
    write_existing,
    read,         // only while no process is writing
    read_shared,  // beside a writer; it may leave an empty log behind
  };

  explicit Database(const std::filesystem::path& path, Access access = Access::write);

  bool is_open() const { return connection_ != nullptr; }
  // After this, only roll_back() and checkpoint() may be called until another is assigned.
  void close();
  std::string file_name() const;
  std::size_t cache_bytes() const;
  void release_cache();

  // In these, `sql` must be a literal, because its address is the key of the prepared statement.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    return Rows(prepared(sql), values...);
  }
  // Returns how many rows it changed.
  template <class... Values>
  std::uint64_t run(const char* sql, const Values&... values) {
    for (Rows rows = query(sql, values...); rows.next();) continue;
    return changes();
  }
  // The first column of the first row. Nullopt if there is no row, or the value is NULL.
  template <class... Values>
  std::optional<std::int64_t> scalar(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    if (!rows.next() || rows.is_null(0)) return std::nullopt;
    return rows.integer(0);
  }
  template <class... Values>
  std::uint64_t count(const char* sql, const Values&... values) {
    return static_cast<std::uint64_t>(scalar(sql, values...).value_or(0));
  }

  void run_script(const std::string& sql);
  // Sets how long later statements wait for another program's lock. By default they do not wait.
  void wait_for_locks(std::chrono::milliseconds timeout);
  // Whether the latest transaction has changed a row.
  bool has_written() const;
  bool holds_write_lock() const;
  void begin();
  // Takes the write lock at the start, because SQLite never waits for it in a transaction that has
  // already read.
  void begin_writing(std::chrono::milliseconds timeout);
  // The size that the file needs for the open transaction, if it is not that large yet.
  std::optional<std::int64_t> needed_size();
  void grow_to(std::int64_t size);
  void roll_back() noexcept;
  // Moves the write-ahead log into the file and truncates it, unless a reader or a disk error
  // prevents that.
  void checkpoint() noexcept;
  // Likewise, but the log keeps its size, which makes the next writes cheaper.
  void checkpoint_for_reuse() noexcept;
  void checkpoint_on_close(bool enabled);
  // The length of the log after the last commit. No commit makes a checkpoint by itself.
  int log_pages() const { return *log_pages_; }

  // Reads the whole file, and throws if its pages do not fit together.
  void check_structure();
  // Remembers a key whose lookup met damage, and returns whether that is news. SQLite refuses to
  // write in a transaction that has met a damaged page, so the next one must stay away from it.
  bool note_damage(std::uint64_t key);
  bool is_known_damaged(std::uint64_t key) const { return damaged_keys_.contains(key); }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  void checkpoint(int mode) noexcept;
  sqlite3_stmt* prepared(const char* sql);
  std::uint64_t changes() const;

  std::unique_ptr<int> log_pages_ = std::make_unique<int>(0);  // SQLite has its address
  std::unique_ptr<sqlite3, Close> connection_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
  std::int64_t changes_at_begin_ = 0;
  std::int64_t page_bytes_ = 0;  // once it is known
  std::unordered_set<std::uint64_t> damaged_keys_;
};

}  // namespace spillway::store::sqlite
