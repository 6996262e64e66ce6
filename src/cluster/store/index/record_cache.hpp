// Keeps the records that were used last, within a limit of bytes. When half of that is full, it
// drops those that were not used since the time before. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <utility>

namespace spillway::cluster::jetstore {

template <class Key, class Record>
class RecordCache {
 public:
  explicit RecordCache(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  // Null if it is not there.
  std::shared_ptr<Record> find(const Key& key) {
    if (const auto found = newer_.find(key); found != newer_.end()) return found->second;
    const auto older = older_.extract(key);
    return older ? put(key, older.mapped()) : nullptr;
  }
  std::shared_ptr<Record> put(const Key& key, std::shared_ptr<Record> record) {
    count(kOverhead + record->bytes());
    return newer_[key] = std::move(record);
  }
  // Call it when a record has grown.
  void count(std::size_t bytes) {
    newer_bytes_ += bytes;
    if (newer_bytes_ <= max_bytes_ / 2) return;
    older_ = std::exchange(newer_, {});
    newer_bytes_ = bytes;
  }
  void clear() { *this = RecordCache(max_bytes_); }

 private:
  static constexpr std::size_t kOverhead = 256;

  std::size_t max_bytes_;
  std::map<Key, std::shared_ptr<Record>> newer_;
  std::map<Key, std::shared_ptr<Record>> older_;
  std::size_t newer_bytes_ = 0;
};

}  // namespace spillway::cluster::jetstore
