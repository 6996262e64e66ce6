// The jobs that carry a store's requests to its threads, and their results back.
#pragma once

#include <type_traits>
#include <utility>

#include "store/sqlite/committer.hpp"
#include "store/sqlite/reader.hpp"

namespace spillway::store::sqlite {

inline constexpr std::size_t kRequestOverhead = 256;  // also per item, besides text and payload

template <class T>
std::size_t estimate_size(const T& /*small*/) {
  return 0;
}
inline std::size_t estimate_size(const Event& event) { return kRequestOverhead + event.size(); }
inline std::size_t estimate_size(const Lease& lease) { return estimate_size(lease.event); }
inline std::size_t estimate_size(const Schedule& schedule) { return weight_of(schedule); }
template <class T>
std::size_t estimate_size(const std::vector<T>& items) {
  std::size_t bytes = 0;
  for (const T& item : items) bytes += estimate_size(item);
  return bytes;
}
inline std::size_t estimate_size(const std::optional<std::vector<Lease>>& dead) {
  return dead ? estimate_size(*dead) : 0;
}
inline std::size_t estimate_size(const Page& page) { return estimate_size(page.events); }
inline std::size_t estimate_size(const FetchResult& fetched) {
  return estimate_size(fetched.leases);
}
inline std::size_t estimate_size(const ScheduleTable::Taken& taken) {
  return estimate_size(taken.due.schedules);
}

template <class T, class Work, class Then = Callback<T>>
class WriteRequest final : public WriteJob {
 public:
  WriteRequest(Kind job_kind, std::size_t bytes, Work&& work, Then&& callback)
      : WriteJob(job_kind, kRequestOverhead + bytes),
        work_(std::move(work)),
        callback_(std::move(callback)) {}

  std::size_t run(Tables& tables) override {
    try {
      if constexpr (std::is_same_v<T, std::monostate>) {
        work_(tables);
      } else {
        result_ = work_(tables);
      }
    } catch (const DamagedRecord& error) {
      fail(store_failure(error));
    }
    return result_ ? estimate_size(*result_) : 0;
  }
  void fail(const Failure& failure) override { result_ = failure; }
  void complete() override { callback_(std::move(result_)); }

 private:
  Work work_;
  Then callback_;
  Expected<T> result_{T{}};  // the result if there is no database yet
};

// `Search` has advance() and take_result(), as the classes of topic_search.hpp do.
template <class T, class Search>
class ReadRequest final : public ReadJob {
 public:
  ReadRequest(std::string stream, Search search, Callback<T> callback)
      : ReadJob(kRequestOverhead),
        stream_(std::move(stream)),
        search_(std::move(search)),
        callback_(std::move(callback)) {}

  std::optional<std::size_t> advance(Database& database, std::uint64_t steps) override {
    if (!search_.advance(database, StreamHead::load(database, stream_), steps)) return std::nullopt;
    result_ = search_.take_result();
    return estimate_size(*result_);
  }
  void fail(const Failure& failure) override { result_ = failure; }
  void complete() override { callback_(std::move(result_)); }

 private:
  std::string stream_;
  Search search_;
  Callback<T> callback_;
  Expected<T> result_{T{}};  // the result if there is no database yet
};

}  // namespace spillway::store::sqlite
