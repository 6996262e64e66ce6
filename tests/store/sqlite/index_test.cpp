// The topic index, against a plain search of what was appended.
#include <random>

#include "store/sqlite/events/index_builder.hpp"
#include "store/sqlite/events/topic_search.hpp"
#include "store/sqlite/stream_rig.hpp"

namespace spillway::store::sqlite {
namespace {

using wamp::Match;

// Names that are prefixes of each other, and sort on both sides of the dot.
std::string random_topic(std::mt19937& random) {
  constexpr std::array kNames{"a", "a-", "a0", "ab", "b", "é"};
  std::string topic = kNames.at(random() % kNames.size());
  for (auto more = random() % 4; more > 0; --more) {
    topic += '.';
    topic +=
        random() % 2 == 0 ? kNames.at(random() % kNames.size()) : std::to_string(random() % 300);
  }
  return topic;
}

TopicFilter random_filter(const std::string& topic, std::mt19937& random) {
  const auto match = static_cast<Match>(random() % 3);
  if (match == Match::exact) return {topic};
  if (match == Match::prefix) return {topic.substr(0, random() % (topic.size() + 1)), match};
  std::string pattern;
  for (std::string_view rest = topic;; pattern += '.', rest.remove_prefix(1)) {
    const std::string_view component = wamp::first_component(rest);
    if (random() % 2 == 0) pattern += component;
    rest.remove_prefix(component.size());
    if (rest.empty()) return {pattern, match};
  }
}

TEST_CASE_FIXTURE(StreamRig, "searches and counts agree with a scan while the index is merged") {
  const unsigned seed = std::random_device{}();
  CAPTURE(seed);
  std::mt19937 random(seed);
  tables.events.configure("s", {.max_events = 15'000});
  while (topics.size() < 20'000) {
    append(1 + random() % 3000, [&](Sequence) { return random_topic(random); });
    for (int round = 0; round < 6; ++round) {
      const auto some = [&] { return 1 + random() % topics.size(); };
      const TopicFilter filter = random_filter(topics[some() - 1], random);
      const Query query{{some() / 2, some() * 2}, {1 + random() % 50}, random() % 2 == 0, filter};
      CAPTURE(filter.topic);
      TopicSearch search(query);
      while (!search.advance(tables.database, head(), 1 + random() % 8)) continue;
      REQUIRE(search.found() == expected(query));

      TopicCount count(filter, query.range);
      while (!count.advance(tables.database, head(), 1 + random() % 8)) continue;
      REQUIRE(count.take_result() == expected({query.range, {SIZE_MAX}, false, filter}).size());
    }
  }
  CHECK(head().indexed[1] == 16'000);
}

TEST_CASE_FIXTURE(StreamRig, "a rare topic is found in a few steps, through every kind of filter") {
  append(73'000, [](Sequence n) {
    return n % 7000 == 0 ? "f.x.rare" : "f." + std::string(1, "abc"[n % 3]) + ".usual";
  });
  while (tables.events.sweep(kNoon, true)) continue;
  REQUIRE(head().indexed[2] == 64'000);
  for (const TopicFilter& filter : {TopicFilter{"f.x.rare"}, TopicFilter{"f.x", Match::prefix},
                                    TopicFilter{"f..rare", Match::wildcard}}) {
    for (const bool reverse : {false, true}) {
      const Query query{.limit = {100}, .reverse = reverse, .filter = filter};
      TopicSearch search(query);
      CHECK(search.advance(tables.database, head(), 24));
      CHECK(search.found() == expected(query));
    }
  }
}

TEST_CASE_FIXTURE(StreamRig, "a search that is cut short says where to go on") {
  append(900, [](Sequence n) { return n % 400 == 0 ? "wanted" : "other"; });
  for (const bool reverse : {false, true}) {
    Query query{.limit = {9}, .reverse = reverse, .filter = TopicFilter{"wanted"}};
    const std::vector<Sequence> all = expected(query);
    std::vector<Sequence> found;
    int pages = 0;
    for (bool more = true; more; ++pages) {
      TopicSearch search(query);
      search.advance(tables.database, head(), 1);
      const Page page = search.page(tables.database, head());
      for (const Event& event : page.events) found.push_back(event.sequence);
      more = page.stopped_at.has_value();
      if (more && reverse) query.range.last = *page.stopped_at - 1;
      if (more && !reverse) query.range.first = *page.stopped_at + 1;
    }
    CHECK(found == all);
    CHECK(pages > 1);
  }
}

TEST_CASE_FIXTURE(StreamRig, "retention takes the index and the summaries with the events") {
  append(10'000, [](Sequence n) { return "t" + std::to_string(n); });
  tables.events.configure("s", {.max_age = std::chrono::seconds{1}});
  while (tables.events.sweep(kNoon + std::chrono::hours{1}, true)) continue;
  CHECK(tables.database.count(
            "SELECT (SELECT count(*) FROM batches) + (SELECT count(*) FROM topic_chunks) + "
            "(SELECT count(*) FROM block_summaries)") == 0);
}

TEST_CASE_FIXTURE(StreamRig, "a damaged index hides no event, and a merge builds it again") {
  const auto topic_of = [](Sequence n) { return "topic." + std::to_string(n % 700); };
  append(7000, topic_of);
  const Query query{.limit = {100}, .filter = TopicFilter{"topic.5"}};
  SUBCASE("a chunk's bytes") { flip_byte("topic_chunks", "entries", 1, 40); }
  SUBCASE("a chunk's key") { flip_byte("topic_chunks", "last", 1, 6); }
  SUBCASE("a lost chunk") { tables.database.run("DELETE FROM topic_chunks WHERE rowid = 1"); }
  for (const char* topic : {"topic.1", "topic.5", "topic.699"}) {
    const Query each{.limit = {100}, .filter = TopicFilter{topic}};
    CHECK(sequences(each) == expected(each));
  }

  append(1000, topic_of);
  while (tables.events.sweep(kNoon, true)) continue;
  CHECK(head().indexed[1] == 8000);
  TopicSearch search(query);
  CHECK(search.advance(tables.database, head(), 4));
  CHECK(search.found() == expected(query));
}

TEST_CASE_FIXTURE(StreamRig, "a queue with a filter misses only its own events") {
  const QueueName queue{"s", "q"};
  tables.events.configure("s", {.max_events = 100});
  tables.queues.open(queue, {.filter = TopicFilter{"mine"}});
  for (int round = 0; round < 3; ++round)
    append(500, [](Sequence n) { return n % 50 == 0 ? "mine" : "other"; });
  CHECK(tables.queues.stats(queue).value().counts.pending == 2);
  const FetchResult fetched = tables.queues.fetch(queue, {9}, kNoon);
  CHECK(fetched.leases.size() == 2);
  CHECK(fetched.missed == 28);
}

}  // namespace
}  // namespace spillway::store::sqlite
