#include "store/sqlite/database.hpp"

#include <sqlite3.h>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "store/sqlite/log_buffer.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::store::sqlite {
namespace {

// Serializers are stored by these numbers.
static_assert(wamp::index_of(Serializer::json) == 0 && wamp::index_of(Serializer::msgpack) == 1 &&
              wamp::index_of(Serializer::cbor) == 2);

[[noreturn]] void fail(sqlite3* connection) {
  std::string message = sqlite3_errmsg(connection);
  const int status = sqlite3_errcode(connection) & 0xff;
  const int cause = sqlite3_system_errno(connection);
  if ((status == SQLITE_IOERR || status == SQLITE_CANTOPEN) && cause != 0) {
    message += " (" + errno_text(cause) + ")";
  }
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) {
    throw DatabaseError("it is damaged: " + message, DatabaseError::Cause::damage);
  }
  if (status == SQLITE_BUSY) {
    throw DatabaseError("another program has locked the database", DatabaseError::Cause::lock);
  }
  const bool of_disk = status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
  throw DatabaseError(message, of_disk ? DatabaseError::Cause::disk : DatabaseError::Cause::other);
}

// The file grows and shrinks in steps of this size.
constexpr int kFileChunkBytes = 64 << 10;
constexpr std::size_t kMaxDamagedKeys = 200'000;

// SQLite would bind a null pointer as NULL.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

// Even a read-only connection creates write-ahead log files, unless the database is opened as
// immutable. But an immutable connection would ignore a log that a crash left.
std::string uri_for_reading(const std::filesystem::path& path) {
  std::string uri = "file:";
  for (const char c : path.string()) uri += fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return std::filesystem::exists(path.string() + "-wal") ? uri : uri + "?immutable=1";
}

}  // namespace

Rows::~Rows() { sqlite3_reset(statement_); }

bool Rows::next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) check(status);
  return status == SQLITE_ROW;
}

int Rows::columns() const { return sqlite3_column_count(statement_); }

bool Rows::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Rows::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

wamp::OwnedPayload Rows::payload(int column) const {
  const std::uint64_t serializer = count(column);
  if (serializer >= wamp::kSerializers.size()) {
    throw DatabaseError("it is damaged: a payload has an unknown serializer");
  }
  return wamp::OwnedPayload({wamp::kSerializers[serializer], bytes(column + 1), bytes(column + 2)});
}

void Rows::bind(std::string_view text) {
  check(sqlite3_bind_text64(statement_, ++bound_, data_of(text), text.size(), SQLITE_STATIC,
                            SQLITE_UTF8));
}

void Rows::bind(Blob blob) {
  check(sqlite3_bind_blob64(statement_, ++bound_, data_of(blob.bytes), blob.bytes.size(),
                            SQLITE_STATIC));
}

void Rows::bind(const wamp::OwnedPayload& payload) {
  const wamp::Payload view = payload.view();
  bind(view.serializer);
  bind(Blob{view.args});
  bind(Blob{view.kwargs});
}

void Rows::bind_integer(std::int64_t value) {
  check(sqlite3_bind_int64(statement_, ++bound_, value));
}

void Rows::bind_null() { check(sqlite3_bind_null(statement_, ++bound_)); }

void Rows::check(int status) const {
  if (status != SQLITE_OK) fail(sqlite3_db_handle(statement_));
}

Database::Database(const std::filesystem::path& path, Access access) {
  const bool writes = access == Access::write || access == Access::write_existing;
  const std::string name = access == Access::read ? uri_for_reading(path) : path.string();
  int flags = writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  if (access == Access::read) flags |= SQLITE_OPEN_URI;
  if (access == Access::write) flags |= SQLITE_OPEN_CREATE;
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX,
                                     buffering_file_system());
  connection_.reset(connection);
  if (status != SQLITE_OK) fail(connection);
  const auto after_commit = [](void* log_pages, sqlite3*, const char*, int pages) {
    *static_cast<int*>(log_pages) = pages;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(connection, after_commit, log_pages_.get());
}

std::string Database::file_name() const { return sqlite3_db_filename(connection_.get(), "main"); }

void Database::close() {
  statements_.clear();
  connection_.reset();
}

std::size_t Database::cache_bytes() const {
  int bytes = 0;
  int unused = 0;
  sqlite3_db_status(connection_.get(), SQLITE_DBSTATUS_CACHE_USED, &bytes, &unused, 0);
  return static_cast<std::size_t>(bytes);
}

void Database::release_cache() { sqlite3_db_release_memory(connection_.get()); }

void Database::wait_for_locks(std::chrono::milliseconds timeout) {
  sqlite3_busy_timeout(connection_.get(), static_cast<int>(timeout.count()));
}

bool Database::has_written() const {
  return sqlite3_total_changes64(connection_.get()) != changes_at_begin_;
}

bool Database::holds_write_lock() const {
  return sqlite3_txn_state(connection_.get(), "main") == SQLITE_TXN_WRITE;
}

void Database::begin() {
  changes_at_begin_ = sqlite3_total_changes64(connection_.get());
  run("BEGIN");
}

void Database::begin_writing(std::chrono::milliseconds timeout) {
  changes_at_begin_ = sqlite3_total_changes64(connection_.get());
  wait_for_locks(timeout);
  const int status = sqlite3_exec(connection_.get(), "BEGIN IMMEDIATE", nullptr, nullptr, nullptr);
  // A checkpoint would otherwise wait for a backup.
  wait_for_locks({});
  if (status != SQLITE_OK) fail(connection_.get());
}

std::optional<std::int64_t> Database::needed_size() {
  if (page_bytes_ == 0) page_bytes_ = scalar("PRAGMA page_size").value_or(0);
  const std::int64_t needed = scalar("PRAGMA page_count").value_or(0) * page_bytes_;
  sqlite3_file* file = nullptr;
  sqlite3_int64 size = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, &file);
  file->pMethods->xFileSize(file, &size);
  return needed > size ? std::optional(needed) : std::nullopt;
}

void Database::grow_to(std::int64_t size) {
  // Without a chunk size, SQLite ignores the hint.
  int chunk = kFileChunkBytes;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk);
  sqlite3_int64 hint = size;
  if (sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_SIZE_HINT, &hint) != SQLITE_OK) {
    throw DatabaseError("the database cannot grow: the disk is full, or it failed",
                        DatabaseError::Cause::disk);
  }
}

void Database::run_script(const std::string& sql) {
  if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    fail(connection_.get());
  }
}

void Database::roll_back() noexcept {
  // After some errors SQLite has already rolled back.
  if (!is_open() || sqlite3_get_autocommit(connection_.get()) != 0) return;
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

void Database::checkpoint() noexcept { checkpoint(SQLITE_CHECKPOINT_TRUNCATE); }

void Database::checkpoint_for_reuse() noexcept { checkpoint(SQLITE_CHECKPOINT_PASSIVE); }

void Database::checkpoint(int mode) noexcept {
  if (!is_open()) return;
  sqlite3_wal_checkpoint_v2(connection_.get(), nullptr, mode, nullptr, nullptr);
  *log_pages_ = 0;
}

void Database::check_structure() {
  if (Rows check = query("PRAGMA quick_check(1)"); check.next() && check.bytes(0) != "ok")
    throw DatabaseError("it is damaged: " + quote(check.bytes(0)), DatabaseError::Cause::damage);
}

bool Database::note_damage(std::uint64_t key) {
  if (damaged_keys_.size() >= kMaxDamagedKeys) damaged_keys_.clear();
  return damaged_keys_.insert(key).second;
}

void Database::checkpoint_on_close(bool enabled) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, enabled ? 0 : 1, nullptr);
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

sqlite3_stmt* Database::prepared(const char* sql) {
  auto& kept = statements_[sql];
  if (!kept) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           nullptr) != SQLITE_OK) {
      fail(connection_.get());
    }
    kept.reset(statement);
  }
  return kept.get();
}

std::uint64_t Database::changes() const {
  return static_cast<std::uint64_t>(sqlite3_changes64(connection_.get()));
}

}  // namespace spillway::store::sqlite
