// The tests that every Store must pass. A test program defines BACK_ENDS and includes this once.
#pragma once

#include "store/contract.hpp"

namespace spillway::store {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<std::uint64_t>;
using Outcome = AppendResult::Outcome;
using Kind = Settlement::Kind;

inline Numbers sequences_of(const Page& page) {
  Numbers numbers;
  for (const Event& event : page.events) numbers.push_back(event.sequence);
  return numbers;
}

// Each sequence, followed by its attempt.
inline Numbers attempts_of(const std::vector<Lease>& leases) {
  Numbers numbers;
  for (const Lease& lease : leases)
    numbers.insert(numbers.end(), {lease.event.sequence, lease.attempt});
  return numbers;
}

inline Numbers ids_of(const std::vector<Schedule>& schedules) {
  Numbers numbers;
  numbers.reserve(schedules.size());
  for (const Schedule& schedule : schedules) numbers.push_back(number(schedule.id));
  return numbers;
}

// Adds shorthands for one stream, one queue and schedules.
template <class BackEnd>
struct Contract : StoreFixture<BackEnd> {
  AppendResult append(const Event& event, const AppendConditions& conditions = {}) {
    return this->template ask<AppendResult>(&Store::append, "s", event, conditions);
  }
  std::optional<Sequence> locate(std::uint64_t id) {
    return this->template ask<LocateResult>(&Store::locate, "s", PublicationId{id}).sequence;
  }
  QueueSettings open_queue(std::uint64_t attempts) {
    return this
        ->template ask<std::optional<QueueSettings>>(&Store::open_queue, queue,
                                                     QueueSettings{1s, attempts})
        .value();
  }
  Numbers fetch(std::size_t count, Time now = kNoon) {
    fetched = this->template ask<FetchResult>(&Store::fetch, queue, BatchLimit{count}, now);
    return attempts_of(fetched.leases);
  }
  Numbers dead(Sequence after, BatchLimit limit) {
    using Dead = std::optional<std::vector<Lease>>;
    return attempts_of(this->template ask<Dead>(&Store::dead, queue, after, limit).value());
  }
  void settle(Sequence sequence, Kind kind, Time due = {}) {
    this->template ask<std::monostate>(&Store::settle, queue,
                                       std::vector<Settlement>{{sequence, kind, due}});
  }
  Numbers stats() {
    const auto counts = this->template ask<std::optional<QueueStats>>(&Store::stats, queue).value();
    return {counts.pending, counts.leased, counts.dead};
  }
  std::uint64_t put(std::uint64_t id, Time due, std::optional<std::string> key = {},
                    bool is_delay = false, Time now = kNoon) {
    const Schedule schedule{PublicationId{id}, 0, std::move(key), due, is_delay, "t"};
    return number(
        this->template ask<ScheduleResult>(&Store::put_schedule, schedule, std::nullopt, now).id);
  }
  Numbers take(Time now, const Numbers& fired = {}, BatchLimit limit = {100}) {
    std::vector<PublicationId> ids;
    for (const auto id : fired) ids.push_back(PublicationId{id});
    taken = this->template ask<DueSchedules>(&Store::take_due, ids, limit, now);
    return ids_of(taken.schedules);
  }
  std::optional<Schedule> find(const ScheduleName& name) {
    return this->template ask<std::optional<Schedule>>(&Store::find_schedule, name);
  }
  bool cancel(const ScheduleName& name) {
    return this->template ask<bool>(&Store::cancel_schedule, name);
  }

  QueueName queue{"s", "q"};
  FetchResult fetched;
  DueSchedules taken;
};

TEST_CASE_TEMPLATE("an event comes back as it was stored, also after a restart", B, BACK_ENDS) {
  Contract<B> it;
  const std::string odd("\x91\xc4\x01\x00", 4);
  CHECK(it.append({0, PublicationId{7}, kNoon, "a.b",
                   wamp::OwnedPayload({Serializer::msgpack, odd, "\x80"}), odd})
            .sequence == 1);
  it.reopen();
  const Event event = it.read().events.at(0);
  CHECK(number(event.publication) == 7);
  CHECK((event.time == kNoon));
  CHECK(event.topic == "a.b");
  CHECK((event.payload.view().serializer == Serializer::msgpack));
  CHECK(std::string(event.payload.view().args) == odd);
  CHECK(std::string(event.payload.view().kwargs) == "\x80");
  CHECK(event.attributes == odd);
  CHECK(it.append(numbered(2)).sequence == 2);
  CHECK(it.template ask<AppendResult>(&Store::append, "other", numbered(1), AppendConditions{})
            .sequence == 1);
}

TEST_CASE_TEMPLATE("requests complete in order, and take effect even at closing", B, BACK_ENDS) {
  Contract<B> it;
  Numbers calls;
  it.store->watch([&](const std::string&, Sequence last) { calls.push_back(100 + last); });
  it.store->append("s", numbered(1), {},
                   [&](const auto& result) { calls.push_back(result->sequence); });
  CHECK(it.store->backlog() > 0);
  it.store->flush();
  it.store->after_pending([&] { calls.push_back(0); });
  it.store->flush();
  CHECK(calls == Numbers{1, 101, 0});
  CHECK(it.store->backlog() == 0);
  it.store->append("s", numbered(2), {}, [](const auto&) { FAIL("answered while closing"); });
  it.reopen();
  CHECK(sequences_of(it.read()) == Numbers{1, 2});
}

TEST_CASE_TEMPLATE("a read keeps to its range, its direction and its batch limit", B, BACK_ENDS) {
  Contract<B> it;
  it.fill(9, 100);
  CHECK(sequences_of(it.read({{3, 5}, {100}})) == Numbers{3, 4, 5});
  CHECK(sequences_of(it.read({{3, kMaxId}, {2}, true})) == Numbers{9, 8});
  CHECK(sequences_of(it.read({{1, 9}, {100, 150}})) == Numbers{1, 2});
  CHECK(it.read({{kMaxId, kMaxId}, {1}}).events.empty());
}

TEST_CASE_TEMPLATE("a key is a duplicate for two minutes, before any conflict", B, BACK_ENDS) {
  Contract<B> it;
  CHECK((it.append(numbered(1), {"k", 0}).outcome == Outcome::stored));
  it.reopen();
  const AppendResult again = it.append(numbered(2, kNoon + 119s), {"k", 0});
  CHECK((again.outcome == Outcome::duplicate));
  CHECK(again.sequence == 1);
  CHECK((it.append(numbered(2), {"other", 0}).outcome == Outcome::conflict));
  CHECK(it.append(numbered(2), {"other", 1}).sequence == 2);
  if (B::kKeysGoByEventTime) CHECK(it.append(numbered(3, kNoon + 121s), {"k"}).sequence == 3);
}

TEST_CASE_TEMPLATE("retention removes the oldest, and sequences continue", B, BACK_ENDS) {
  Contract<B> it;
  it.retain({.max_events = 5});
  it.fill(9, 1000);
  CHECK(sequences_of(it.read()) == Numbers{5, 6, 7, 8, 9});
  it.retain({.max_bytes = 3 * (numbered(1, kNoon, 1000).size() + B::kMaxOverhead)});
  CHECK(sequences_of(it.read()) == Numbers{7, 8, 9});
  it.retain({.max_age = 10s});
  it.template ask<bool>(&Store::sweep, Time{kNoon + 18s});
  CHECK(sequences_of(it.read()) == Numbers{8, 9});
  it.template ask<bool>(&Store::sweep, Time{kNoon + 1h});
  it.reopen();
  CHECK(it.read().retained.first == 10);
  CHECK(it.append(numbered(1)).sequence == 10);
}

TEST_CASE_TEMPLATE("large events count against max_bytes, and the newest always stays", B,
                   BACK_ENDS) {
  Contract<B> it;
  const auto swept = [&] {
    it.template ask<bool>(&Store::sweep, kNoon);
    return sequences_of(it.read({.limit = {100, 100'000'000}}));
  };
  it.retain({.max_bytes = 1'000'000});
  it.fill(5, 400'000);
  CHECK(swept() == Numbers{4, 5});
  it.append(numbered(6, kNoon, 1'500'000));
  CHECK(swept() == Numbers{6});
  it.retain({.max_bytes = 1});
  it.append(numbered(7, kNoon, 5000));
  CHECK(swept() == Numbers{7});
}

TEST_CASE_TEMPLATE("a fetch keeps to its bytes, and the rest loses no attempt", B, BACK_ENDS) {
  Contract<B> it;
  it.fill(3, 600'000);
  it.open_queue(1);
  CHECK(it.fetch(9) == Numbers{1, 1, 2, 1});
  CHECK((it.fetched.next.value_or(Time::max()) <= kNoon));
  CHECK(it.fetch(9) == Numbers{3, 1});
}

TEST_CASE_TEMPLATE("events are found by publication and by time, wherever they are", B, BACK_ENDS) {
  Contract<B> it;
  it.retain({.max_events = 1600});
  it.fill(1700);
  for (const Sequence n : {101U, 500U, 501U, 1000U, 1200U, 1201U, 1500U, 1501U, 1700U}) {
    CHECK(it.locate(1000 + n).value_or(0) == n);
    const Time time = kNoon + std::chrono::seconds{n};
    const auto range = it.template ask<SequenceRange>(&Store::range_for_time, "s", time, time);
    CHECK(range.first <= n);
    CHECK(range.last >= n);
  }
  CHECK_FALSE(it.locate(1100));
  CHECK_FALSE(it.locate(5));
}

TEST_CASE_TEMPLATE("a queue leases each event until it is finished or dead", B, BACK_ENDS) {
  Contract<B> it;
  it.fill(3);
  it.open_queue(2);
  CHECK(it.open_queue(9).max_attempts == 2);
  CHECK(it.fetch(2) == Numbers{1, 1, 2, 1});
  CHECK(it.stats() == Numbers{1, 2, 0});
  it.settle(1, Kind::finish);
  it.settle(2, Kind::retry, kNoon + 5s);
  CHECK(it.fetch(9) == Numbers{3, 1});
  CHECK((it.fetched.next == kNoon + 5s));
  it.settle(3, Kind::unsent);
  CHECK(it.fetch(9, kNoon + 5s) == Numbers{3, 1, 2, 2});
  it.settle(2, Kind::retry);
  it.settle(3, Kind::dead_letter);
  CHECK(it.stats() == Numbers{0, 0, 2});
  using Dead = std::optional<std::vector<Lease>>;
  CHECK(it.template ask<Dead>(&Store::dead, it.queue, 2U, BatchLimit{9})
            .value()
            .at(0)
            .event.sequence == 3);
  CHECK(it.template ask<bool>(&Store::settle_dead, it.queue, 2U, true));
  CHECK(it.template ask<bool>(&Store::settle_dead, it.queue, 3U, false));
  CHECK_FALSE(it.template ask<bool>(&Store::settle_dead, it.queue, 1U, true));
  CHECK(it.fetch(9) == Numbers{2, 1});
}

TEST_CASE_TEMPLATE("a stream's queues are listed in order, also after a restart", B, BACK_ENDS) {
  using Names = std::vector<std::string>;
  Contract<B> it;
  it.fill(1);
  for (const QueueName& name :
       {QueueName{"s", "b"}, QueueName{"s", "a"}, QueueName{"other", "c"}}) {
    it.template ask<std::optional<QueueSettings>>(&Store::open_queue, name, QueueSettings{});
  }
  it.reopen();
  CHECK(it.template ask<Names>(&Store::list_queues, "s") == Names{"a", "b"});
  CHECK(it.template ask<Names>(&Store::list_queues, "unknown").empty());
}

TEST_CASE_TEMPLATE("a lease is redelivered after a restart, even on its last attempt", B,
                   BACK_ENDS) {
  Contract<B> it;
  it.fill(3);
  it.open_queue(1);
  it.fetch(2);
  it.settle(1, Kind::finish);
  it.reopen();
  CHECK(it.fetch(9) == Numbers{2, 2, 3, 1});
  CHECK(it.template ask<bool>(&Store::delete_queue, it.queue));
  it.open_queue(1);
  CHECK(it.fetch(1) == Numbers{1, 1});
}

TEST_CASE_TEMPLATE("a queue counts once the events lost to retention", B, BACK_ENDS) {
  Contract<B> it;
  it.fill(9);
  it.open_queue(5);
  it.fetch(2);
  it.settle(1, Kind::finish);
  it.settle(2, Kind::release);
  it.retain({.max_events = 2});
  CHECK(it.stats() == Numbers{2, 0, 0});
  CHECK(it.fetch(1) == Numbers{8, 1});
  CHECK(it.fetched.missed == 6);
  it.fetch(1);
  CHECK(it.fetched.missed == 0);
}

TEST_CASE_TEMPLATE("a new queue starts at the oldest event, and has missed none", B, BACK_ENDS) {
  Contract<B> it;
  it.retain({.max_events = 2});
  it.fill(5);
  it.open_queue(1);
  CHECK(it.fetch(9) == Numbers{4, 1, 5, 1});
  CHECK(it.fetched.missed == 0);
  CHECK_FALSE(it.fetched.next);
}

// Events 1 to 8 of a fleet, and the ways to ask for some of them.
template <class BackEnd>
struct Fleet : Contract<BackEnd> {
  Fleet() {
    for (const char* topic :
         {"f.a.job", "f.b.job", "f.a.pay", "f.ab.job", "f.a.job", "f.a", "f.b.pay", "f.a.job.x"}) {
      add(topic);
    }
  }

  void add(const char* topic) {
    Event event = numbered(++added);
    event.topic = topic;
    this->append(event);
  }
  // Goes on wherever the store stops, as a caller must.
  Numbers search(const TopicFilter& filter, Query query = {.limit = {100}}) {
    query.filter = filter;
    Numbers found;
    while (true) {
      const Page page = this->read(query);
      for (const Event& event : page.events) found.push_back(event.sequence);
      if (!page.stopped_at) return found;
      query.limit.count -= page.events.size();
      if (query.reverse) query.range.last = *page.stopped_at - 1;
      if (!query.reverse) query.range.first = *page.stopped_at + 1;
    }
  }
  QueueSettings open(const QueueSettings& settings) {
    return this
        ->template ask<std::optional<QueueSettings>>(&Store::open_queue, this->queue, settings)
        .value();
  }
  std::optional<QueueSettings> find_queue() {
    return this->template ask<std::optional<QueueSettings>>(&Store::find_queue, this->queue);
  }

  std::uint64_t added = 0;
};

TEST_CASE_TEMPLATE("a filter selects topics as a subscription does", B, BACK_ENDS) {
  using wamp::Match;
  Fleet<B> it;
  CHECK(it.search({"f.a.job"}) == Numbers{1, 5});
  CHECK(it.search({"f.c"}).empty());
  CHECK(it.search({"f.a", Match::prefix}) == Numbers{1, 3, 4, 5, 6, 8});
  CHECK(it.search({"f.a.", Match::prefix}) == Numbers{1, 3, 5, 8});
  CHECK(it.search({"", Match::prefix}).size() == 8);
  CHECK(it.search({"f..job", Match::wildcard}) == Numbers{1, 2, 4, 5});
  it.reopen();
  CHECK(it.search({"..pay", Match::wildcard}) == Numbers{3, 7});
}

TEST_CASE_TEMPLATE("a filtered read keeps to its range, direction, limit and retention", B,
                   BACK_ENDS) {
  Fleet<B> it;
  const TopicFilter jobs{"f..job", wamp::Match::wildcard};
  CHECK(it.search(jobs, {{2, 4}, {100}}) == Numbers{2, 4});
  CHECK(it.search(jobs, {{2, kMaxId}, {2}}) == Numbers{2, 4});
  CHECK(it.search(jobs, {{1, kMaxId}, {3}, true}) == Numbers{5, 4, 2});
  CHECK(it.search({"f.a.job"}, {{1, 4}, {9}, true}) == Numbers{1});
  CHECK(it.search(jobs, {{1, kMaxId}, {9, 1}}) == Numbers{1});
  it.retain({.max_events = 5});
  CHECK(it.search(jobs) == Numbers{4, 5});
  CHECK(it.read({.limit = {9}, .filter = jobs}).retained.last == 8);
}

TEST_CASE_TEMPLATE("a queue with a filter leases and counts only those topics", B, BACK_ENDS) {
  Fleet<B> it;
  const TopicFilter jobs{"f..job", wamp::Match::wildcard};
  CHECK_FALSE(it.find_queue());
  CHECK((it.open({.filter = jobs}).filter == jobs));
  CHECK((it.open({.filter = TopicFilter{"f.a"}}).filter == jobs));
  CHECK(it.stats() == Numbers{4, 0, 0});
  CHECK(it.fetch(3) == Numbers{1, 1, 2, 1, 4, 1});
  it.settle(1, Kind::finish);
  it.settle(2, Kind::release);
  it.settle(4, Kind::finish);
  CHECK(it.stats() == Numbers{2, 0, 0});

  it.reopen();
  CHECK((it.find_queue().value().filter == jobs));
  CHECK(it.fetch(9) == Numbers{2, 2, 5, 1});
  CHECK_FALSE(it.fetched.next);
  it.add("f.c.pay");
  CHECK(it.fetch(9).empty());
  it.add("f.c.job");
  CHECK(it.stats() == Numbers{1, 2, 0});
  CHECK(it.fetch(9) == Numbers{10, 1});
}

TEST_CASE_TEMPLATE("a new queue starts after a sequence, or now", B, BACK_ENDS) {
  Fleet<B> it;
  CHECK(it.open({.after = 6}).after == 6);
  CHECK(it.open({.after = 1}).after == 0);
  CHECK(it.fetch(9) == Numbers{7, 1, 8, 1});

  it.queue.queue = "now";
  it.open({.after = kNow});
  CHECK(it.stats() == Numbers{0, 0, 0});
  it.add("f.a");
  it.reopen();
  CHECK(it.fetch(9) == Numbers{9, 1});

  it.queue.queue = "before the oldest";
  it.retain({.max_events = 1});
  CHECK(it.open({.after = 2}).after == 8);
  CHECK(it.fetch(9) == Numbers{9, 1});
  CHECK(it.fetched.missed == 0);
}

TEST_CASE_TEMPLATE("a stream has a limited number of queues", B, BACK_ENDS) {
  using Opened = std::optional<QueueSettings>;
  Contract<B> it;
  it.fill(1);
  for (std::uint64_t n = 1; n < kMaxQueues; ++n) {
    it.store->open_queue({"s", std::to_string(n)}, {}, [](const auto&) {});
    if (n % 64 == 0) it.store->flush();  // a slow build would take all at once past their timeout
  }
  it.open_queue(1);
  const auto open = [&](const QueueName& name) {
    return it.template ask<Opened>(&Store::open_queue, name, QueueSettings{}).has_value();
  };
  CHECK_FALSE(open({"s", "one more"}));
  CHECK(open(it.queue));
  CHECK(open({"other", "q"}));
}

TEST_CASE_TEMPLATE("a request for an unknown queue does not create it", B, BACK_ENDS) {
  using Dead = std::optional<std::vector<Lease>>;
  Contract<B> it;
  it.fill(1);
  CHECK(it.fetch(9).empty());
  it.settle(1, Kind::retry);
  CHECK_FALSE(it.template ask<std::optional<QueueStats>>(&Store::stats, it.queue));
  CHECK_FALSE(it.template ask<Dead>(&Store::dead, it.queue, 0U, BatchLimit{9}));
  CHECK_FALSE(it.template ask<bool>(&Store::settle_dead, it.queue, 1U, true));
  CHECK_FALSE(it.template ask<bool>(&Store::delete_queue, it.queue));
}

TEST_CASE_TEMPLATE("a released event is due at once, and only a lease can be settled", B,
                   BACK_ENDS) {
  Contract<B> it;
  it.fill(3);
  it.open_queue(1);
  it.fetch(2);
  it.settle(1, Kind::release, kNoon + 1h);
  it.settle(2, Kind::dead_letter);
  it.settle(1, Kind::dead_letter);
  it.settle(2, Kind::release);
  it.settle(3, Kind::dead_letter);
  CHECK(it.stats() == Numbers{2, 0, 1});
  CHECK_FALSE(it.template ask<bool>(&Store::settle_dead, it.queue, 1U, false));
  CHECK(it.fetch(9) == Numbers{1, 2, 3, 1});
}

TEST_CASE_TEMPLATE("retries come by due time, and a jump of the clock moves them", B, BACK_ENDS) {
  Contract<B> it;
  it.fill(3);
  it.open_queue(5);
  it.fetch(3);
  it.settle(1, Kind::retry, kNoon + 9s);
  it.template ask<std::monostate>(&Store::shift_delays, 1h);
  it.settle(2, Kind::retry, kNoon + 1h + 5s);
  it.settle(3, Kind::retry);
  CHECK(it.fetch(9, kNoon + 1h) == Numbers{3, 2});
  CHECK((it.fetched.next == kNoon + 1h + 5s));
  CHECK(it.fetch(1, kNoon + 1h + 9s) == Numbers{2, 2});
  CHECK(it.fetch(1, kNoon + 1h + 9s) == Numbers{1, 2});
}

TEST_CASE_TEMPLATE("dead events are listed in batches, with their attempts", B, BACK_ENDS) {
  Contract<B> it;
  it.fill(4, 100);
  it.open_queue(1);
  it.fetch(4);
  it.settle(2, Kind::release);
  it.fetch(1);
  for (const Sequence sequence : {4U, 2U, 1U}) it.settle(sequence, Kind::retry, kNoon + 1h);
  CHECK(it.dead(0, {9}) == Numbers{1, 1, 2, 2, 4, 1});
  CHECK(it.dead(1, {1}) == Numbers{2, 2});
  CHECK(it.dead(0, {9, 150}) == Numbers{1, 1, 2, 2});
}

TEST_CASE_TEMPLATE("retention takes a dead event, but a leased one can still be finished", B,
                   BACK_ENDS) {
  Contract<B> it;
  it.fill(4);
  it.open_queue(5);
  it.fetch(3);
  it.settle(1, Kind::dead_letter);
  it.retain({.max_events = 1});
  CHECK(it.stats() == Numbers{1, 2, 0});
  it.settle(2, Kind::finish);
  it.settle(3, Kind::retry);
  it.reopen();
  CHECK(it.fetch(9) == Numbers{4, 1});
  CHECK(it.fetched.missed == 2);
}

TEST_CASE_TEMPLATE("a schedule is found only if its id, key and revision all match", B, BACK_ENDS) {
  Contract<B> it;
  it.put(1, kNoon, "k");
  it.put(2, kNoon, "other");
  const std::uint64_t revision = it.find({.key = "k"}).value().revision;
  CHECK(it.find({PublicationId{1}, "k", revision}));
  CHECK_FALSE(it.find({PublicationId{2}, "k"}));
  CHECK_FALSE(it.find({PublicationId{3}, "k"}));
  it.put(3, kNoon + 1s, "k");
  CHECK_FALSE(it.cancel({PublicationId{1}, {}, revision}));
  CHECK((it.find({PublicationId{1}}).value().due == kNoon + 1s));
}

TEST_CASE_TEMPLATE("schedules are listed and found with their wall-clock times", B, BACK_ENDS) {
  Contract<B> it;
  it.put(1, kNoon + 1s, {}, true);
  it.put(2, kNoon + 2h);
  it.template ask<std::monostate>(&Store::shift_delays, 1h);
  it.put(3, kNoon + 1h + 2s, {}, true);
  it.put(4, kNoon + 9s);
  const auto listed = it.template ask<std::vector<Schedule>>(&Store::list_schedules, 3U);
  CHECK(ids_of(listed) == Numbers{4, 1, 3});
  CHECK((listed.at(2).due == kNoon + 1h + 2s));
  CHECK((it.find({PublicationId{1}}).value().due == kNoon + 1h + 1s));
}

TEST_CASE_TEMPLATE("schedules are taken in batches, each after the last has fired", B, BACK_ENDS) {
  Contract<B> it;
  for (std::uint64_t n = 1; n <= 5; ++n) {
    const Schedule schedule{.id = PublicationId{n},
                            .due = kNoon + std::chrono::seconds{n},
                            .topic = "t",
                            .payload = numbered(n, kNoon, 100).payload};
    it.template ask<ScheduleResult>(&Store::put_schedule, schedule, std::nullopt, kNoon);
  }
  CHECK(it.take(kNoon, {1}).empty());
  CHECK((it.taken.next == kNoon + 1s));
  CHECK(it.take(kNoon + 1h, {}, {1}) == Numbers{1});
  CHECK(it.taken.schedules.at(0).payload.size() == 103);
  CHECK(it.take(kNoon + 1h) == Numbers{1});
  CHECK(it.take(kNoon + 1h, {1}, {9, 150}) == Numbers{2, 3});
  CHECK(it.take(kNoon + 1h, {2, 3}) == Numbers{4, 5});
}

TEST_CASE_TEMPLATE("a taken schedule frees its key, and only a fixed time is remembered", B,
                   BACK_ENDS) {
  Contract<B> it;
  it.put(1, kNoon, "k", true);
  CHECK(it.take(kNoon) == Numbers{1});
  CHECK(it.put(2, kNoon, "k") == 2);
  CHECK(it.take(kNoon, {1}) == Numbers{2});
  CHECK(it.put(3, kNoon, "k", true) == 3);
  CHECK(it.cancel({.key = "k"}));
  CHECK(it.put(4, kNoon + 1s, "k") == 4);
}

TEST_CASE_TEMPLATE("schedules come in order, and again until they have fired", B, BACK_ENDS) {
  Contract<B> it;
  it.put(1, kNoon + 3s);
  it.put(2, kNoon + 2s, {}, true);
  it.put(3, kNoon + 2s);
  it.put(4, kNoon + 9s);
  CHECK(it.take(kNoon + 1s).empty());
  CHECK(it.take(kNoon + 3s) == Numbers{2, 3, 1});
  CHECK_FALSE(it.cancel({PublicationId{1}}));
  it.reopen();
  CHECK(it.take(kNoon + 3s, {2}) == Numbers{3, 1});
  CHECK(it.cancel({PublicationId{4}}));
  CHECK(it.take(kNoon + 1h, {3, 1}).empty());
}

TEST_CASE_TEMPLATE("a key replaces a schedule, and keeps a fired one from repeating", B,
                   BACK_ENDS) {
  Contract<B> it;
  it.put(1, kNoon + 1s, "k");
  CHECK(it.put(2, kNoon + 5s, "k") == 1);
  const Schedule elsewhere{PublicationId{9}, 0, "k", kNoon, false, "u"};
  CHECK(it.template ask<ScheduleResult>(&Store::put_schedule, elsewhere, "u", kNoon)
            .other_topic.value_or("") == "t");
  CHECK(it.take(kNoon + 4s).empty());
  CHECK(it.take(kNoon + 5s) == Numbers{1});
  CHECK(it.put(3, kNoon + 5s, "k", false, kNoon + 10min) == 1);
  CHECK(it.take(kNoon + 10min, {1}).empty());
  CHECK(it.put(4, kNoon + 5s, "k", false, kNoon + 11min) == 4);
  CHECK(it.cancel({.key = "k"}));
}

TEST_CASE_TEMPLATE("a jump of the clock moves delays, and not fixed times", B, BACK_ENDS) {
  Contract<B> it;
  it.put(1, kNoon + 5s, {}, true);
  it.put(2, kNoon + 9s);
  it.template ask<std::monostate>(&Store::shift_delays, 1h);
  it.reopen();
  CHECK(it.take(kNoon + 1h) == Numbers{2});
  CHECK(it.take(kNoon + 1h + 5s, {2}) == Numbers{1});
}

}  // namespace
}  // namespace spillway::store
