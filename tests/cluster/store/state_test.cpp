// The store's replicated state and its format, without NATS.
#include <doctest/doctest.h>

#include <random>

#include "base/crypto.hpp"
#include "cluster/store/events/envelope.hpp"
#include "cluster/store/state/store_state.hpp"

namespace spillway::cluster::jetstore {
namespace {

// The same with every compiler: mt19937 is specified exactly, and braces are evaluated in order.
StoreEntry random_entry(std::mt19937& random, SequenceRange& retained) {
  const auto below = [&](std::uint64_t bound) { return random() % bound; };
  const auto sometimes = [&](auto value) {
    return below(2) == 0 ? std::optional(value) : std::nullopt;
  };
  const QueueName name{"s", std::to_string(below(2))};
  const std::uint64_t queue = below(4) == 0 ? below(6) : 0;
  const MemberId member{1 + below(3)};
  const Time now{std::chrono::minutes{below(30)}};
  const PublicationId id{below(40)};
  const std::string key = std::to_string(below(9));
  const std::string topic = below(4) == 0 ? "u" : "t";
  retained.last += below(8) == 0 ? 1U : 0U;
  if (below(12) == 0 && retained.first <= retained.last) ++retained.first;
  const Sequence sequence = retained.first - std::min<Sequence>(retained.first, 3) + below(12);
  if (below(2000) == 0) return entry::DeleteQueue{name};
  if (below(500) == 0) return entry::Rewind{"s", sequence};
  switch (below(18)) {
    case 0:
      return entry::OpenQueue{name, {{}, 2}, retained};
    case 1:
    case 2:
      return entry::Fetch{name, queue, member, FetchId{1 + below(9)}, below(9), now, retained};
    case 3:
      return entry::UndoFetch{name, FetchId{1 + below(9)}};
    case 4:
    case 5:
    case 6:
    case 7:
      return entry::Settle{
          name,
          queue,
          member,
          {{sequence, static_cast<Settlement::Kind>(below(5)), sometimes(now).value_or(Time{})}}};
    case 8:
      return entry::SettleDead{name, sequence, below(2) == 0, retained};
    case 9:
      return entry::Release{member};
    case 10:
      return entry::Shift{below(3), std::chrono::minutes{below(3)} - std::chrono::minutes{1}};
    case 11:
    case 12:
      return entry::TakeDue{member,
                            1 + below(3),
                            {id, PublicationId{below(40)}, PublicationId{below(40)}},
                            {below(6), below(20)},
                            now};
    case 13:
      return entry::CancelSchedule{{sometimes(id), sometimes(key)}};
    case 14:
      return entry::Inspect{name, retained};
    default:
      return entry::PutSchedule{
          {id, 0, sometimes(key), Time{std::chrono::minutes{5 * below(6)}}, below(2) == 0, topic,
           wamp::OwnedPayload({Serializer::json, "[" + key + "]"})},
          sometimes(topic),
          now};
  }
}

void add_result(Packer& trace, const ApplyResult& result) {
  if (const auto* flag = std::get_if<bool>(&result)) trace.put(*flag);
  if (const auto* granted = std::get_if<Granted>(&result)) {
    trace.put(granted->missed);
    for (const auto& [sequence, attempt] : granted->grants) trace.put_all(sequence, attempt);
  }
  if (const auto* put = std::get_if<Expected<ScheduleResult>>(&result)) {
    *put ? trace.put_all((*put)->id, (*put)->other_topic) : trace.put(put->error().message);
  }
}

// Nodes of different releases apply one log and compare their checksums, so these never change.
TEST_CASE("the same entries give the results, checksums and snapshots of the first release") {
  std::mt19937 random(1);
  StoreState state;
  SequenceRange retained;
  Packer results;
  Packer checksums;
  Packer snapshots;
  for (int i = 1; i <= 20'000; ++i) {
    add_result(results, state.apply(random_entry(random, retained)));
    checksums.put(state.checksum());
    if (i % 50 == 0) snapshots.put(state.snapshot());
  }
  const auto digest = [](const Packer& trace) {
    return crypto::to_hex(crypto::sha256(trace.bytes)).substr(0, 16);
  };
  CHECK(digest(results) == "ecc0cb9468117bb3");
  CHECK(digest(checksums) == "26feeed365252129");
  CHECK(digest(snapshots) == "4ad2e51769efb44f");
}

TEST_CASE("a node that starts from a snapshot stays equal to one that applied every entry") {
  std::mt19937 random(7);
  StoreState whole;
  StoreState restored;
  SequenceRange retained;
  for (int i = 0; i < 2000; ++i) {
    const StoreEntry entry = random_entry(random, retained);
    whole.apply(entry);
    restored.apply(*unpack<StoreEntry>(pack(entry)));
    REQUIRE(whole.checksum() == restored.checksum());
    if (i % 50 != 0) continue;
    REQUIRE((pack(whole) == pack(restored)));
    restored = *StoreState::from(pack(restored));
  }
  CHECK(whole.checksum() != StoreState{}.checksum());
}

TEST_CASE("a fetch that is undone costs no attempt, and forgets no missed event") {
  QueueState queue(1, {}, 0);
  CHECK(queue.fetch(MemberId{1}, FetchId{1}, 9, {}, {3, 3}).missed == 2);
  queue.undo(FetchId{1});
  const Granted again = queue.fetch(MemberId{2}, FetchId{2}, 9, {}, {3, 3});
  CHECK(again.missed == 2);
  CHECK(again.grants.at(0).attempt == 1);
}

TEST_CASE("a queue with a filter takes each selected event once, also across a snapshot") {
  const QueueName name{"s", "q"};
  StoreState state;
  state.apply(entry::OpenFilteredQueue{{name, {}, {1, 0}}, {"t"}});
  const auto fetch = [&](std::uint64_t count, Sequence first, const Selection& selection) {
    const entry::Fetch request{name, 0, MemberId{1}, FetchId{1}, count, {}, {first, 20}};
    const auto granted = std::get<Granted>(state.apply(entry::FetchFiltered{request, selection}));
    std::vector<std::uint64_t> found{granted.missed};
    for (const Grant& grant : granted.grants) found.push_back(grant.sequence);
    return found;
  };
  using Found = std::vector<std::uint64_t>;  // how many were missed, and then the sequences
  CHECK(fetch(1, 1, {{1, 9}, {2, 5, 7}}) == Found{0, 2});
  CHECK(fetch(9, 1, {{1, 9}, {2, 5, 7}}) == Found{0, 5, 7});
  CHECK(fetch(9, 1, {{11, 20}, {12}}) == Found{0});

  const std::uint64_t checksum = state.checksum();
  state = *StoreState::from(state.snapshot());
  CHECK(state.checksum() == checksum);
  CHECK(format_of(state.snapshot()) == 2);
  state.apply(entry::Inspect{name, {15, 20}});
  CHECK(fetch(9, 15, {{10, 20}, {16}, 2}) == Found{2, 16});
}

TEST_CASE("an event of format 1 is read, and a damaged or newer event is reported as such") {
  const std::string bytes = crypto::from_hex("0107ac02000901740000035b315d00").value();
  const Event event = Envelope::decode(bytes)->value().open();
  CHECK(number(event.publication) == 7);
  CHECK(event.time.time_since_epoch().count() == 300);
  CHECK(std::string(event.payload.view().args) == "[1]");
  CHECK((Envelope::of(event).encode(1) == bytes));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK_FALSE(*Envelope::decode(bytes.substr(0, size)));
  }
  CHECK(Envelope::decode(Envelope::of(event).encode(3))
            .error()
            .message.starts_with("is from a newer release"));
}

TEST_CASE("any change to one byte of an event of format 2 is detected") {
  const std::string bytes = Envelope::of({0, PublicationId{7}, {}, "t"}).encode(2);
  CHECK(Envelope::decode(bytes)->value().open().topic == "t");
  std::size_t detected = 0;
  for (std::size_t place = 0; place < bytes.size(); ++place) {
    for (int change = 1; change < 256; ++change) {
      std::string damaged = bytes;
      damaged[place] = static_cast<char>(damaged[place] ^ change);
      const auto decoded = Envelope::decode(damaged);
      if (decoded && !*decoded) ++detected;
    }
  }
  CHECK(detected == 255 * bytes.size());
}

}  // namespace
}  // namespace spillway::cluster::jetstore
