// Answers many HTTP requests with one query of the realms, so that no number of requests gives the
// routing threads more than one at a time. Owned by the listeners' thread.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <utility>

#include "base/log.hpp"
#include "base/timers.hpp"
#include "transports/http/http.hpp"

namespace spillway::router {

class SharedQuery {
 public:
  static constexpr std::size_t kMaxWaiting = 1024;

  // It must respond once.
  using Query = std::function<void(const transports::HttpResponder&)>;

  SharedQuery(Timers& timers, Query query)
      : query_(std::move(query)), next_answer_(timers, [this] { answer_one(); }) {}

  // A request waits for the next query, as one that is under way may predate what its client did.
  void add(const transports::HttpResponder& respond) {
    if (waiting_.size() >= kMaxWaiting) {
      return respond({transports::HttpStatus::unavailable,
                      fmt::format("this route is at its limit of {} requests\n", kMaxWaiting)});
    }
    waiting_.push_back(respond);
    if (asked_.empty()) run();
  }

 private:
  void run() {
    asked_.swap(waiting_);
    query_([this](const transports::HttpResponse& response) {
      response_ = response;
      answer_one();
    });
  }

  // One in each turn, so that the copies that nobody reads can be evicted in between.
  void answer_one() {
    asked_.front()(response_);
    asked_.pop_front();
    if (!asked_.empty()) return next_answer_.start({});
    response_ = {};
    if (!waiting_.empty()) run();
  }

  Query query_;
  std::deque<transports::HttpResponder> asked_;    // for the query that is under way
  std::deque<transports::HttpResponder> waiting_;  // for the next
  transports::HttpResponse response_;
  Timer next_answer_;
};

}  // namespace spillway::router
