// The shared state and its format, without NATS.
#include <doctest/doctest.h>

#include <random>

#include "cluster/store/envelope.hpp"
#include "cluster/store/shared_state.hpp"
#include "policy/auth/crypto.hpp"

namespace spillway::cluster::jetstore {
namespace {

Entry random_entry(std::mt19937& random, Span& held) {
  const auto below = [&](std::uint64_t bound) { return random() % bound; };
  const QueueName name{"s", std::to_string(below(2))};
  const MemberId member{1 + below(3)};
  const Time now{std::chrono::minutes{below(30)}};
  held.last += below(2);
  if (below(8) == 0 && held.first <= held.last) ++held.first;
  const Sequence sequence = held.first + below(20);
  switch (below(12)) {
    case 0:
      return entry::OpenQueue{name, {{}, 2}, held};
    case 1:
    case 2:
      return entry::Fetch{name, 0, member, FetchId{1 + below(9)}, below(4), now, held};
    case 3:
      return entry::UndoFetch{name, FetchId{1 + below(9)}};
    case 4:
    case 5:
      return entry::Settle{
          name, 0, member, {{sequence, static_cast<Settlement::Kind>(below(5)), now}}};
    case 6:
      return entry::SettleDead{name, sequence, below(2) == 0, held};
    case 7:
      return entry::Release{member};
    case 8:
      return entry::Shift{1, -now.time_since_epoch() / 100};
    case 9:
      return entry::TakeDue{member, 1, {PublicationId{below(40)}}, {2}, now};
    default:
      return entry::PutSchedule{
          {PublicationId{below(40)}, 0, std::to_string(below(9)), now, below(2) == 0, "t"},
          {},
          now};
  }
}

TEST_CASE("a node that starts from a snapshot stays equal to one that applied every entry") {
  std::mt19937 random(7);
  SharedState whole;
  SharedState restored;
  Span held;
  for (int i = 0; i < 2000; ++i) {
    const Entry entry = random_entry(random, held);
    whole.apply(entry);
    restored.apply(*unpack<Entry>(pack(entry)));
    REQUIRE(whole.checksum() == restored.checksum());
    if (i % 50 != 0) continue;
    REQUIRE((pack(whole) == pack(restored)));
    restored = *SharedState::from(pack(restored));
  }
  CHECK(whole.checksum() != SharedState{}.checksum());
}

TEST_CASE("a fetch that is undone costs no attempt, and forgets no missed event") {
  QueueState queue(1, {}, 0);
  CHECK(queue.fetch(MemberId{1}, FetchId{1}, 9, {}, {3, 3}).missed == 2);
  queue.undo(FetchId{1});
  const Granted again = queue.fetch(MemberId{2}, FetchId{2}, 9, {}, {3, 3});
  CHECK(again.missed == 2);
  CHECK(again.grants.at(0).attempt == 1);
}

TEST_CASE("an event of format 1 is read, and a damaged or newer one is named as such") {
  const std::string bytes = policy::auth::from_hex("0107ac02000901740000035b315d00").value();
  const Event event = *unpack<Envelope>(bytes)->open();
  CHECK(number(event.publication) == 7);
  CHECK(event.time.time_since_epoch().count() == 300);
  CHECK(std::string(event.payload.view().args) == "[1]");
  CHECK((pack(Envelope::of(event)) == bytes));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(unpack<Envelope>(bytes.substr(0, size)).error().message == "is damaged");
  }
  CHECK(unpack<Envelope>("\x02").error().message.starts_with("is from a newer release"));
}

}  // namespace
}  // namespace spillway::cluster::jetstore
