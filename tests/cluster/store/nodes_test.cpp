// Three stores on three nats-servers.
#include "cluster/names.hpp"
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {
namespace {

using namespace std::chrono_literals;
using Sequences = std::vector<std::uint64_t>;

struct ThreeStores : StoreCluster {
  void fill(std::uint64_t count) {
    for (std::uint64_t n = 1; n <= count; ++n)
      a.ask<AppendResult>(&Store::append, "s", numbered(n), AppendConditions{});
  }
  void open_queue(StoreNode& node) const {
    node.ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{});
  }
  // Each sequence, followed by its attempt.
  Sequences fetch(StoreNode& node, std::size_t count) const {
    Sequences found;
    for (const Lease& lease :
         node.ask<FetchResult>(&Store::fetch, queue, BatchLimit{count}, kNoon).leases)
      found.insert(found.end(), {lease.event.sequence, lease.attempt});
    return found;
  }
  static void put(StoreNode& node, std::uint64_t id, Time due, bool is_delay = false) {
    node.ask<ScheduleResult>(&Store::put_schedule,
                             Schedule{PublicationId{id}, 0, {}, due, is_delay, "t"}, std::nullopt,
                             kNoon);
  }
  // Takes the due schedules, once the node has applied all that was acknowledged.
  static Sequences take(StoreNode& node, Time now, const std::vector<PublicationId>& fired = {}) {
    node.ask<std::vector<Schedule>>(&Store::list_schedules, 0U);
    Sequences ids;
    for (const Schedule& schedule :
         node.ask<DueSchedules>(&Store::take_due, fired, BatchLimit{9}, now).schedules)
      ids.push_back(number(schedule.id));
    return ids;
  }

  StoreNode& a = join();
  StoreNode& b = join();
  StoreNode& c = join();
  QueueName queue{"s", "q"};
};

TEST_CASE_FIXTURE(ThreeStores, "each of 1,000 races on an expected sequence has one winner") {
  Sequences winners;
  for (Sequence last = 0; last < 1000; ++last) {
    std::size_t answers = 0;
    for (StoreNode& node : nodes) {
      const std::uint64_t n = 10 * last + number(node.membership.member);
      node.store->append("s", numbered(n), {.expected_last = last},
                         [&, n](const Expected<AppendResult>& result) {
                           ++answers;
                           REQUIRE(result);
                           REQUIRE(result->sequence == last + 1);
                           if (result->outcome == AppendResult::Outcome::stored)
                             winners.push_back(n);
                         });
    }
    loop.run_until([&] { return answers == 3; });
    REQUIRE(winners.size() == last + 1);
  }
  Sequences stored;
  for (const Event& event : c.read().events) stored.push_back(number(event.publication) - 1000);
  CHECK(stored == winners);
}

TEST_CASE_FIXTURE(ThreeStores,
                  "each node's appends keep their order, and the other nodes are notified") {
  Sequence last_notified = 0;
  c.store->watch([&](const std::string&, Sequence last) { last_notified = last; });
  for (std::uint64_t n = 0; n < 5000; ++n) {
    (n % 2 == 0 ? a : b).store->append("s", numbered(n), {}, [](const auto& result) {
      REQUIRE(result);
    });
  }
  loop.run_until([&] { return last_notified == 5000; });
  Sequences next{1000, 1001};
  for (const Event& event : c.read().events) {
    std::uint64_t& expected = next[number(event.publication) % 2];
    REQUIRE(number(event.publication) == expected);
    expected += 2;
  }
  CHECK(next == Sequences{6000, 6001});
}

TEST_CASE_FIXTURE(ThreeStores,
                  "an event of 16 MiB reaches another node, and retention deletes its chunks") {
#ifdef __SANITIZE_THREAD__
  constexpr std::size_t kMiB = 5;  // parsing NATS's replies takes two seconds per MiB here
#else
  constexpr std::size_t kMiB = 16;
#endif
  std::string args(kMiB << 20, ' ');
  for (std::size_t i = 0; i < args.size(); i += 1000) args[i] = static_cast<char>(i / 1000);
  const Event large{0, PublicationId{1}, kNoon, "t", wamp::OwnedPayload({Serializer::json, args})};
  a.ask<AppendResult>(&Store::append, "s", large, AppendConditions{});
  CHECK((b.read().events.at(0).payload.view().args == args));

  const auto chunks = [&] {
    const auto info = loop.call(*a.bus, "STREAM.INFO." + prefix_of(settings, realm) + "_bodies_s");
    return info ? info->at("state").at("messages").get<int>() : -1;
  };
  CHECK(chunks() > 16);
  elect(c);
  c.ask<std::monostate>(&Store::configure, "s", StreamDefinition{"t", {}, {.max_age = 1s}});
  loop.run_until([&] {
    c.ask<bool>(&Store::sweep, Time{kNoon + 2s});
    return chunks() == 0;
  });
  CHECK(a.read().events.empty());
}

TEST_CASE_FIXTURE(ThreeStores, "nodes share a queue, and an expelled member's leases move") {
  fill(4);
  open_queue(a);
  open_queue(b);
  bool has_more = false;
  b.store->set_observer({.queue_has_more = [&](const QueueName&) { has_more = true; }});
  CHECK(fetch(a, 3) == Sequences{1, 1, 2, 1, 3, 1});
  CHECK(fetch(b, 9) == Sequences{4, 1});
  a.ask<std::monostate>(&Store::settle, queue, std::vector<Settlement>{{2}});

  has_more = false;
  expel(a);
  loop.run_until([&] { return has_more; });
  CHECK(fetch(b, 9) == Sequences{1, 2, 3, 2});
  // The expelled node's release is ignored, since the lease is no longer its own.
  a.ask<std::monostate>(&Store::settle, queue,
                        std::vector<Settlement>{{1, Settlement::Kind::release}});
  CHECK(c.ask<std::optional<QueueStats>>(&Store::stats, queue).value().leased == 3);
}

TEST_CASE_FIXTURE(ThreeStores,
                  "a late acknowledgement does not affect a new queue of the same name") {
  fill(1);
  open_queue(a);
  fetch(a, 1);
  bool ended = false;
  a.store->set_observer({.queue_deleted = [&](const QueueName&) { ended = true; }});
  CHECK(b.ask<bool>(&Store::delete_queue, queue));
  open_queue(b);
  fetch(b, 1);
  loop.run_until([&] { return ended; });
  a.ask<std::monostate>(&Store::settle, queue, std::vector<Settlement>{{1}});
  CHECK(c.ask<std::optional<QueueStats>>(&Store::stats, queue).value().leased == 1);
}

TEST_CASE_FIXTURE(ThreeStores,
                  "only the latest leader takes schedules, and gets those of an expelled leader") {
  put(c, 1, kNoon);
  put(c, 2, kNoon + 5s);
  CHECK(take(a, kNoon).empty());
  elect(a);
  CHECK(take(a, kNoon) == Sequences{1});
  elect(b);
  CHECK(take(b, kNoon + 5s) == Sequences{2});
  put(c, 3, kNoon);
  CHECK(take(a, kNoon + 5s) == Sequences{1});
  CHECK(take(b, kNoon + 5s, {PublicationId{2}}) == Sequences{3});
  CHECK(take(b, kNoon + 5s, {PublicationId{3}}).empty());

  bool expects = false;
  b.store->set_observer({.schedule_expected = [&](Time) { expects = true; }});
  expel(a);
  loop.run_until([&] { return expects; });
  CHECK(take(b, kNoon + 5s) == Sequences{1});
}

TEST_CASE_FIXTURE(ThreeStores, "a jump of all the clocks moves a delay once") {
  elect(a);
  put(b, 1, kNoon + 5s, true);
  for (StoreNode& node : nodes) node.ask<std::monostate>(&Store::shift_delays, 1h);
  CHECK(take(a, kNoon + 1h).empty());
  CHECK(take(a, kNoon + 1h + 5s) == Sequences{1});
}

TEST_CASE_FIXTURE(ThreeStores, "polling an empty queue or schedule writes nothing to the log") {
  elect(a);
  open_queue(a);
  put(a, 1, kNoon + 1h);
  const ProposalId before = a.log->proposed();
  CHECK(fetch(a, 9).empty());
  a.ask<DueSchedules>(&Store::take_due, std::vector<PublicationId>{}, BatchLimit{9}, kNoon);
  a.ask<bool>(&Store::sweep, kNoon);
  a.store->flush();
  CHECK(a.log->proposed() == before);
}

TEST_CASE_FIXTURE(StoreCluster, "a node is not ready until its streams are declared by a member") {
  StoreNode& first = start();
  const MemberId member = std::exchange(first.membership.member, {});
  first.ask<std::monostate>(&Store::configure, "s", StreamDefinition{"t"});
  first.membership.member = member;
  notify_watchers();
  CHECK_FALSE(first.store->ready());
  loop.run_until([&] { return first.store->ready(); });
  CHECK_FALSE(start().attempt<std::monostate>(&Store::configure, "s", StreamDefinition{"u"}));
}

TEST_CASE_FIXTURE(StoreCluster, "a node whose streams differ from the running nodes' is refused") {
  const auto refusal_of = [&](const std::optional<StreamDefinition>& definition) {
    StoreNode& node = start();
    if (definition) node.store->configure("s", *definition, [](const auto&) {});
    loop.run_until([&] {
      const auto error = node.store->error();
      return error && error->kind == ClusterError::Kind::refused;
    });
    CHECK_FALSE(node.store->ready());
    const std::string cause = node.store->error().value().message;
    node.store.reset();
    return doctest::String(cause.c_str());
  };
  StoreNode& first = join({"t", {}, {.max_events = 5}});
  CHECK(refusal_of(StreamDefinition{"t"}) == doctest::Contains("max_events = 5"));
  CHECK(refusal_of(StreamDefinition{"u", {}, {.max_events = 5}}) == doctest::Contains("topic = "));
  CHECK(refusal_of(StreamDefinition{"t", wamp::Match::prefix, {.max_events = 5}}) ==
        doctest::Contains("match = prefix"));
  CHECK(refusal_of(std::nullopt) == doctest::Contains("missing"));

  // A reload changes the retention for all nodes. Once all have stopped, anything may change.
  StoreNode& second = join({"t", {}, {.max_events = 5}});
  first.ask<std::monostate>(&Store::configure, "s", StreamDefinition{"t"});
  StoreNode& third = join({"t"});
  CHECK(second.store->ready());
  for (StoreNode* node : {&first, &second, &third}) {
    node->store.reset();
    expel(*node);
  }
  CHECK_FALSE(join({"u"}).store->error());
  settings.replicas = 1;
  CHECK(refusal_of(StreamDefinition{"u"}) == doctest::Contains("replicas"));
}

}  // namespace
}  // namespace spillway::cluster::jetstore
