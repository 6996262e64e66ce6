// Reads and queues with a filter, on an index with small blocks.
#include <array>
#include <random>

#include "cluster/names.hpp"
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {
namespace {

using Topics = std::vector<std::string>;
using Hits = std::vector<Sequence>;
using wamp::Match;

// A summary of the top level covers 108 events.
struct IndexRig : StoreCluster {
  IndexRig() : StoreCluster(shared_server()) { index_shape = {4, 3}; }

  static Topics common_but(std::size_t count, const Hits& rare) {
    Topics topics;
    for (std::size_t i = 0; i < count; ++i)
      topics.push_back("f.d" + std::to_string(i % 3) + ".job");
    for (const Sequence sequence : rare) topics[sequence - 1] = "f.rare.job";
    return topics;
  }

  static Hits search(StoreNode& node, const TopicFilter& filter, Query query = {.limit = {999}}) {
    query.filter = filter;
    Hits hits;
    while (true) {
      const Page page = node.ask<Page>(&Store::read, "s", query);
      for (const Event& event : page.events) hits.push_back(event.sequence);
      if (!page.stopped_at) return hits;
      query.limit.count -= page.events.size();
      if (query.reverse) query.range.last = *page.stopped_at - 1;
      if (!query.reverse) query.range.first = *page.stopped_at + 1;
    }
  }

  std::string index() const { return index_stream(prefix_of(settings, realm), "s"); }
  std::uint64_t index_state(StoreNode& node, const char* key) {
    const auto info = loop.call(*node.bus, "STREAM.INFO." + index());
    return info ? nats::number_at(info->at("state"), key) : 0;
  }
  // Makes the node the leader, and waits until it has written a checkpoint at that event.
  void index_through(StoreNode& node, Sequence last) {
    const std::uint64_t before = index_state(node, "last_seq");
    elect(node);
    loop.run_until([&] {
      const auto found = nats::found_in(loop.call(*node.bus, "STREAM.MSG.GET." + index(),
                                                  {{"last_by_subj", index() + ".checkpoints"}}));
      if (!found || !*found || (*found)->sequence <= before) return false;
      Unpacker record((*found)->data);
      record.next<std::uint64_t>();
      return record.next<Sequence>() == last;
    });
  }
  void stop(StoreNode& node) {
    node.store.reset();
    expel(node);
  }

  Hits fetch(StoreNode& node, std::size_t count) {
    fetched = node.ask<FetchResult>(&Store::fetch, queue, BatchLimit{count}, kNoon);
    Hits hits;
    for (const Lease& lease : fetched.leases) hits.push_back(lease.event.sequence);
    return hits;
  }
  void open_queue(StoreNode& node) const {
    node.ask<std::optional<QueueSettings>>(&Store::open_queue, queue,
                                           QueueSettings{.filter = rare});
  }
  std::uint64_t pending(StoreNode& node) const {
    return node.ask<std::optional<QueueStats>>(&Store::stats, queue).value().pending;
  }

  const TopicFilter rare{"f.rare.job"};
  const QueueName queue{"s", "q"};
  FetchResult fetched;
};

TEST_CASE_FIXTURE(IndexRig, "a search finds what a scan finds, with and without the index") {
  const unsigned seed = std::random_device{}();
  CAPTURE(seed);
  std::mt19937 random(seed);
  Topics topics(270);
  for (std::string& topic : topics) {
    topic = "f.d" + std::to_string(random() % (1 + random() % 30)) +
            std::array{"", ".job", ".p*y>", ".grüße.x"}.at(random() % 4);
  }
  const auto compare = [&](StoreNode& node) {
    for (int i = 0; i < 40; ++i) {
      const std::string& topic = topics[random() % topics.size()];
      const std::array filters{
          TopicFilter{topic}, TopicFilter{topic.substr(0, random() % topic.size()), Match::prefix},
          TopicFilter{topic.substr(1), Match::wildcard}, TopicFilter{"f..p*y>", Match::wildcard}};
      const TopicFilter& filter = filters.at(random() % filters.size());
      const Query query{
          {1 + random() % 120, 100 + random() % 200}, {1 + random() % 20}, i % 2 == 0};
      Hits expected;
      for (Sequence at = query.range.first; at <= std::min(query.range.last, topics.size()); ++at) {
        if (filter.matches(topics[at - 1])) expected.push_back(at);
      }
      if (query.reverse) std::ranges::reverse(expected);
      expected.resize(std::min(expected.size(), query.limit.count));
      CAPTURE(filter.topic);
      REQUIRE(search(node, filter, query) == expected);
    }
  };
  StoreNode& writer = join();
  writer.append_all(topics);
  compare(join());
  index_through(writer, 268);
  compare(join());
}

TEST_CASE_FIXTURE(IndexRig,
                  "a new leader indexes old events, and a search then reads only its own") {
  StoreNode& writer = join();
  writer.append_all(common_but(240, {7, 150, 230}));
  stop(writer);
  StoreNode& unindexed = join();
  const Page page = unindexed.ask<Page>(&Store::read, "s", Query{.limit = {9}, .filter = rare});
  CHECK(page.stopped_at.value_or(240) < 150);
  index_through(unindexed, 240);

  // A reply that comes too late makes a search read events instead, so the best of several counts.
  loop.run_until([&] {
    StoreNode& reader = join();
    reader.tap->counted = "MSG.GET.";
    CHECK(search(reader, rare) == Hits{7, 150, 230});
    stop(reader);
    // The checkpoints and their event, four summaries, three blocks and three events.
    return reader.tap->count <= 12;
  });
}

TEST_CASE_FIXTURE(IndexRig, "an index is not used for events that have replaced its own") {
  StoreNode& writer = join();
  writer.append_all(common_but(120, {5, 100}));
  index_through(writer, 120);
  stop(writer);
  REQUIRE(
      loop.call(*writer.bus, "STREAM.DELETE." + events_stream(prefix_of(settings, realm), "s")));

  // The first 64, which have a checkpoint, are the same again.
  Topics topics = common_but(130, {5, 70});
  topics[119] = "f.other";
  join().append_all(topics);
  StoreNode& reader = join();
  CHECK(search(reader, rare) == Hits{5, 70});
  index_through(reader, 128);
  CHECK(search(join(), rare) == Hits{5, 70});
}

TEST_CASE_FIXTURE(IndexRig, "a search does without records that are damaged, and a lost index") {
  StoreNode& leader = join();
  leader.append_all(common_but(40, {6, 30}));
  index_through(leader, 40);
  StoreNode& reader = join();
  for (const char* name : {".0.1", ".2.0.0", ".2.0.1", ".2.0.2", ".2.0.3", ".2.0.4", ".2.0.5",
                           ".2.0.6", ".2.0.7", ".2.0.8"}) {
    reader.bus->publish(index() + name, "damaged");
  }
  CHECK(search(reader, rare) == Hits{6, 30});

  REQUIRE(loop.call(*reader.bus, "STREAM.DELETE." + index()));
  CHECK(search(join(), rare) == Hits{6, 30});
  index_through(leader, 40);
}

TEST_CASE_FIXTURE(IndexRig, "retention takes the index with it, and a queue misses only its own") {
  StoreNode& leader = join();
  open_queue(leader);
  leader.append_all(common_but(60, {3, 20, 58}));
  index_through(leader, 60);
  leader.ask<std::monostate>(&Store::configure, "s", StreamDefinition{"t", {}, {.max_events = 4}});
  // What is left is the last block, the three parts of its summary, and a checkpoint.
  loop.run_until([&] { return index_state(leader, "messages") == 5; });

  StoreNode& late = join({"t", {}, {.max_events = 4}});
  CHECK(pending(late) == 1);
  CHECK(fetch(late, 9) == Hits{58});
  CHECK(fetched.missed == 2);
}

TEST_CASE_FIXTURE(IndexRig, "a page does not report events that came after its search") {
  StoreNode& node = join();
  node.append_all(common_but(3, {2}));
  node.tap->held = "MSG.GET.";
  std::optional<Page> page;
  node.store->read("s", {.limit = {9}, .filter = rare},
                   [&](Expected<Page> result) { page = std::move(*result); });
  loop.run_until([&] { return !node.tap->waiting.empty(); });
  node.tap->held.clear();
  node.append_all({rare.topic});
  CHECK(node.ask<SequenceRange>(&Store::range_for_time, "s", kNoon, kNoon).last == 4);
  node.tap->release();
  loop.run_until([&] { return page.has_value(); });
  CHECK(page.value().events.size() == 1);
  CHECK(page.value().retained.last == 3);
}

TEST_CASE_FIXTURE(IndexRig, "a page hides no match that expired during its search") {
  const StreamDefinition limited{"t", {}, {.max_events = 40}};
  StoreNode& writer = join(limited);
  writer.append_all(common_but(40, {2, 10, 38}));
  StoreNode& reader = join(limited);
  reader.tap->held = "MSG.GET." + events_stream(prefix_of(settings, realm), "s");
  std::optional<Page> page;
  reader.store->read("s", {.limit = {9}, .filter = rare},
                     [&](Expected<Page> result) { page = std::move(*result); });
  const auto await_block = [&] { loop.run_until([&] { return reader.tap->waiting.size() >= 4; }); };
  await_block();
  reader.tap->release();
  await_block();  // so the first block's match is found

  reader.tap->held.clear();
  writer.append_all(common_but(32, {}));
  loop.run_until([&] { return reader.ask<Page>(&Store::read, "s", Query{}).retained.first == 33; });
  reader.tap->release();
  loop.run_until([&] { return page.has_value(); });
  CHECK(page.value().retained.first == 33);
  REQUIRE(page.value().events.size() == 1);
  CHECK(page.value().events[0].sequence == 38);
}

TEST_CASE_FIXTURE(IndexRig, "nodes share a queue with a filter, and count its backlog") {
  StoreNode& a = join();
  StoreNode& b = join();
  open_queue(a);
  open_queue(b);
  Hits expected(30);
  std::ranges::generate(expected, [at = Sequence{0}]() mutable { return at += 7; });
  a.append_all(common_but(220, expected));
  CHECK(pending(b) == 30);
  CHECK(fetch(b, 2) == Hits{7, 14});
  CHECK(pending(b) == 28);

  Hits leased{7, 14};
  while (leased.size() < expected.size()) {
    std::size_t answers = 0;
    for (StoreNode* node : {&a, &b, &a}) {
      node->store->fetch(queue, {3}, kNoon, [&](const Expected<FetchResult>& result) {
        ++answers;
        REQUIRE(result);
        for (const Lease& lease : result->leases) leased.push_back(lease.event.sequence);
      });
    }
    loop.run_until([&] { return answers == 3; });
  }
  std::ranges::sort(leased);
  CHECK(leased == expected);
  CHECK(pending(a) == 0);
}

TEST_CASE("checkpoints stay few, and one is never much further back than a loss") {
  std::vector<Checkpoint> checkpoints;
  for (std::uint64_t blocks = 1; blocks <= 10'000; ++blocks) add_checkpoint(checkpoints, {blocks});
  CHECK(checkpoints.size() < 30);
  for (std::size_t i = 1; i < checkpoints.size(); ++i) {
    CHECK(checkpoints[i].blocks - checkpoints[i - 1].blocks <= 10'001 - checkpoints[i].blocks);
  }
}

TEST_CASE("a block leaves out the topics that do not fit, and may then have any key") {
  TopicBlock block(2);
  block.set(0, std::string(100, 'x'));
  block.set(1, "a");
  const TopicBlock stored = TopicBlock::decode(block.encode(50), 2).value();
  CHECK_FALSE(stored.knows(0));
  CHECK(std::string(stored.topic(1)) == "a");
  std::vector<SummaryPart> parts(1);
  SummaryPart::add_block(parts, 5, stored);
  CHECK(parts[0].blocks_with(keys_required_by({"b"}).at(0)) == Hits{5});
}

}  // namespace
}  // namespace spillway::cluster::jetstore
