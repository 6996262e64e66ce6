// A fixture for one stream's tables, which is always inside a transaction, and uses no thread.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "store/contract.hpp"
#include "store/sqlite/tables.hpp"

namespace spillway::store::sqlite {

// Flips a bit in a stored text or blob, as a failing disk might. The table's indexes follow.
inline void flip_stored_byte(Database& database, std::string_view table, std::string_view column,
                             std::uint64_t rowid, std::size_t offset, int bit = 0) {
  // Statements with parameters must be literals, so they reach the column through a view.
  database.run_script(
      fmt::format("CREATE TEMP VIEW flipped AS SELECT {1} AS bytes FROM {0} WHERE rowid = {2};"
                  "CREATE TEMP TRIGGER flip INSTEAD OF UPDATE ON flipped "
                  "BEGIN UPDATE {0} SET {1} = new.bytes WHERE rowid = {2}; END",
                  table, column, rowid));
  std::string bytes;
  for (Rows row = database.query("SELECT bytes FROM flipped"); row.next();) bytes = row.bytes(0);
  bytes.at(offset) = static_cast<char>(bytes.at(offset) ^ 1 << bit);
  database.run("UPDATE flipped SET bytes = ?", Blob{bytes});
  database.run_script("DROP VIEW flipped");
}

struct StreamRig {
  StreamRig() {
    tables.database.begin();
    tables.events.configure("s", {});
  }

  template <class TopicOf>
  void append(std::uint64_t count, TopicOf topic_of) {
    while (count-- > 0) {
      Event event = numbered(topics.size() + 1);
      event.topic = topics.emplace_back(topic_of(topics.size() + 1));
      tables.events.append("s", event, {});
    }
    tables.commit(true);
    tables.database.begin();
  }
  const StreamHead& head() { return tables.events.trimmed_head("s"); }

  Page read(const Query& query) {
    PageSearch search(query);
    while (!search.advance(tables.database, head(), 100)) continue;
    return search.take_result();
  }
  std::vector<Sequence> sequences(const Query& query) {
    std::vector<Sequence> found;
    for (const Event& event : read(query).events) found.push_back(event.sequence);
    return found;
  }
  // What a query with a filter should find.
  std::vector<Sequence> expected(const Query& query) {
    std::vector<Sequence> found;
    const SequenceRange range = intersection(query.range, head().retained);
    for (Sequence n = range.first; n <= range.last; ++n) {
      if (query.filter.value().matches(topics[n - 1])) found.push_back(n);
    }
    if (query.reverse) std::ranges::reverse(found);
    found.resize(std::min(found.size(), query.limit.count));
    return found;
  }
  void flip_byte(std::string_view table, std::string_view column, std::uint64_t rowid,
                 std::size_t offset, int bit = 0) {
    flip_stored_byte(tables.database, table, column, rowid, offset, bit);
  }

  test::ScratchDirectory scratch;
  Tables tables{scratch.path() / "db"};
  std::vector<std::string> topics;  // by sequence, from 1
};

}  // namespace spillway::store::sqlite
