// A real store that a test can watch and disturb: it holds back one stream's answers, marks events
// as corrupt, and counts requests.
#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "streams/common.hpp"

namespace spillway::streams {

class TestStore final : public Store {
 public:
  template <class T>
  using Callback = store::Callback<T>;
  using QueueName = store::QueueName;

  explicit TestStore(std::unique_ptr<Store> real) : real_(std::move(real)) {}

  // Delivers the answers that were held back, in their order or the newest first.
  void release(bool newest_first = false) {
    real_->flush();
    held_stream.clear();
    auto answers = std::exchange(held_, {});
    if (newest_first) std::ranges::reverse(answers);
    for (const auto& answer : answers) answer();
    real_->flush();
  }

  // Delivers the answers so far, and holds back those that they lead to.
  void release_once() {
    real_->flush();
    for (const auto& answer : std::exchange(held_, {})) answer();
    real_->flush();
  }

  std::string held_stream;
  std::size_t held_bytes = 0;  // counted in backlog()
  std::set<Sequence> corrupt;
  std::size_t max_search = 0;  // if set, a filtered read looks at only this many events
  std::size_t reads = 0;
  std::size_t fetches = 0;
  Observer observer;

  bool in_use() const override { return real_->in_use(); }
  std::size_t backlog() const override { return real_->backlog() + held_bytes; }
  bool is_overloaded() const override { return real_->is_overloaded(); }
  void after_pending(std::function<void()> action) override {
    real_->after_pending([this, action] { held_.empty() ? action() : held_.push_back(action); });
  }
  void flush() override { real_->flush(); }
  void set_observer(const Observer& wanted) override { real_->set_observer(observer = wanted); }
  void sweep(Time now, Callback<bool> then) override { real_->sweep(now, then); }
  std::optional<Time> next_sweep() const override { return real_->next_sweep(); }
  void shift_delays(std::chrono::microseconds jump, store::Done then) override {
    real_->shift_delays(jump, then);
  }

  void watch(Watcher watcher) override { real_->watch(watcher); }
  void configure(std::string stream, store::StreamDefinition wanted, store::Done then) override {
    real_->configure(stream, wanted, then);
  }
  void append(std::string stream, Event event, store::AppendConditions conditions,
              Callback<store::AppendResult> then) override {
    real_->append(stream, event, conditions, held(stream, then));
  }
  void read(std::string stream, store::Query query, Callback<store::Page> then) override {
    ++reads;
    const Sequence end = query.range.first + max_search - 1;
    const bool stops = max_search > 0 && query.filter && !query.reverse && end < query.range.last;
    if (stops) query.range.last = end;
    const Callback<store::Page> edit = [=, this](Expected<store::Page> page) {
      std::ranges::for_each(page->events, [this](Event& event) { damage(event); });
      if (stops && page->events.size() < query.limit.count && end < page->retained.last) {
        page->stopped_at = end;
      }
      then(std::move(page));
    };
    real_->read(stream, query, held(stream, edit));
  }
  void locate(std::string stream, PublicationId id, Callback<store::LocateResult> then) override {
    real_->locate(stream, id, held(stream, then));
  }
  void range_for_time(std::string stream, Time from, Time until,
                      Callback<SequenceRange> then) override {
    real_->range_for_time(stream, from, until, held(stream, then));
  }

  void open_queue(QueueName name, store::QueueSettings settings,
                  Callback<std::optional<store::QueueSettings>> then) override {
    real_->open_queue(name, settings, held(name.stream, then));
  }
  void find_queue(QueueName name, Callback<std::optional<store::QueueSettings>> then) override {
    real_->find_queue(name, held(name.stream, then));
  }
  void delete_queue(QueueName name, Callback<bool> then) override {
    real_->delete_queue(name, held(name.stream, then));
  }
  void list_queues(std::string stream, Callback<std::vector<std::string>> then) override {
    real_->list_queues(stream, held(stream, then));
  }
  void fetch(QueueName name, store::BatchLimit limit, Time now,
             Callback<store::FetchResult> then) override {
    ++fetches;
    const Callback<store::FetchResult> edit = [this, then](Expected<store::FetchResult> fetched) {
      for (store::Lease& lease : fetched->leases) damage(lease.event);
      then(std::move(fetched));
    };
    real_->fetch(name, limit, now, held(name.stream, edit));
  }
  void settle(QueueName name, std::vector<store::Settlement> all, store::Done then) override {
    real_->settle(name, all, held(name.stream, then));
  }
  void stats(QueueName name, Callback<std::optional<store::QueueStats>> then) override {
    real_->stats(name, held(name.stream, then));
  }
  void dead(QueueName name, Sequence after, store::BatchLimit limit,
            Callback<std::optional<std::vector<store::Lease>>> then) override {
    real_->dead(name, after, limit, [this, then](auto dead) {
      if (*dead) std::ranges::for_each(**dead, [this](store::Lease& one) { damage(one.event); });
      then(std::move(dead));
    });
  }
  void settle_dead(QueueName name, Sequence sequence, bool requeue, Callback<bool> then) override {
    real_->settle_dead(name, sequence, requeue, held(name.stream, then));
  }

  void limit_schedules(std::size_t max_bytes) override { real_->limit_schedules(max_bytes); }
  void put_schedule(store::Schedule schedule, std::optional<std::string> only_if_topic, Time now,
                    Callback<store::ScheduleResult> then) override {
    real_->put_schedule(schedule, only_if_topic, now, then);
  }
  void find_schedule(store::ScheduleName name,
                     Callback<std::optional<store::Schedule>> then) override {
    real_->find_schedule(name, then);
  }
  void list_schedules(std::size_t count, Callback<std::vector<store::Schedule>> then) override {
    real_->list_schedules(count, then);
  }
  void cancel_schedule(store::ScheduleName name, Callback<bool> then) override {
    real_->cancel_schedule(name, then);
  }
  void take_due(std::vector<PublicationId> fired, store::BatchLimit limit, Time now,
                Callback<store::DueSchedules> then) override {
    real_->take_due(fired, limit, now, then);
  }

 private:
  template <class T>
  Callback<T> held(const std::string& stream, const Callback<T>& then) {
    return [this, stream, then](Expected<T> result) {
      if (stream != held_stream) return then(std::move(result));
      held_.emplace_back([then, result] { then(result); });
    };
  }
  void damage(Event& event) const {
    if (corrupt.contains(event.sequence)) event = {.sequence = event.sequence, .is_corrupt = true};
  }

  std::unique_ptr<Store> real_;
  std::vector<std::function<void()>> held_;
};

}  // namespace spillway::streams
