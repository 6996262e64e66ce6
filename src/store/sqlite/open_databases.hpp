// Bounds the descriptors and page caches of all realms' databases together, at the expense of the
// least recently used. Thread-safe.
#pragma once

#include <boost/intrusive/list.hpp>
#include <mutex>

namespace spillway::store::sqlite {

class Database;

class OpenDatabases {
 public:
  struct Limits {
    std::size_t count = 0;
    std::size_t cache_bytes = 0;
  };
  // The count is lower if the process may have only few descriptors.
  static Limits default_limits();

  // One store's place here.
  class Entry : public boost::intrusive::list_base_hook<> {
    friend class OpenDatabases;
    std::mutex evicting_;
    Database* database_ = nullptr;
    std::size_t cache_bytes_ = 0;
  };

  explicit OpenDatabases(Limits limits) : limits_(limits) {}

  // From this call until check_in(), no other thread touches the entry's database. It may have been
  // closed since the last check_in().
  void check_out(Entry& entry);
  // The database must have no transaction.
  void check_in(Entry& entry, Database& database);

 private:
  const Limits limits_;
  std::mutex mutex_;
  boost::intrusive::list<Entry> idle_;  // open, and the least recently used first
  std::size_t cache_bytes_ = 0;         // of those
};

}  // namespace spillway::store::sqlite
