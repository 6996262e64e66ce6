// A job for several appends that were requested one after another. Their bytes share one buffer,
// which spares each a few allocations that would last until the commit.
#pragma once

#include <vector>

#include "store/sqlite/committer.hpp"

namespace spillway::store::sqlite {

// What a realm's thread knows about one stream's writes.
struct StreamWrites {
  const std::string name;   // the store's thread reads this
  std::size_t pending = 0;  // a read must see these
  Sequence grown_to = 0;    // unless the watcher has been told
};

class AppendBatch final : public WriteJob {
 public:
  // A stream that grows is added to `grown`, unless its `grown_to` is set.
  explicit AppendBatch(std::vector<StreamWrites*>& grown);

  bool has_room_for(const Event& event) const;
  // Returns the memory that this takes, which the caller must add to the job's cost.
  std::size_t add(StreamWrites& stream, const Event& event, AppendConditions&& conditions,
                  Callback<AppendResult>&& callback);

  std::size_t run(Tables& tables) override;
  void fail(const Failure& failure) override;
  void complete() override;

 private:
  struct Append {
    StreamWrites* stream;
    EventView event;  // into `bytes_`
    AppendConditions conditions;
    Callback<AppendResult> callback;
    Expected<AppendResult> result{AppendResult{}};
  };

  std::string_view keep(std::string_view text);

  std::vector<StreamWrites*>& grown_;
  std::string bytes_;  // never grows past what the first append reserved
  std::vector<Append> appends_;
};

}  // namespace spillway::store::sqlite
