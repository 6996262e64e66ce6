#include "cluster/log/ledger.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

#include "cluster/log/proposals.hpp"

namespace spillway::cluster::replicated {
namespace {

constexpr Era kEra = 9;

struct LedgerRig {
  LedgerRig() { ledger.offer(kEra, Origin{}); }

  std::string next_batch(std::size_t room = 100) {
    auto batch = proposals.take(room);
    if (!batch) return "";
    batch->seen = ledger.sequence();
    return encode({kEra, 1, *batch});
  }

  bool store(const std::string& bytes) {
    const auto message = decode(bytes);
    ledger.reach(ledger.sequence() + 1);
    const bool accepted =
        ledger.offer(message->era, message->writer, std::get<Batch>(message->body),
                     [&](std::string_view entry, Position, Ticket ticket) {
                       entries.emplace_back(entry);
                       tickets.push_back(ticket);
                     });
    proposals.settle(ledger.next_of(1));
    return accepted;
  }

  void crowd_out() {
    for (WriterId other = 2; other < 2 + Ledger::kMostWriters; ++other) {
      store(encode({kEra, other, Batch{.number = 1, .floor = 1, .seen = ledger.sequence()}}));
    }
  }

  Ledger ledger;
  Proposals proposals;
  std::vector<std::string> entries;
  std::vector<Ticket> tickets;
};

TEST_CASE("entries come once and in order, however batches are lost, repeated and overtaken") {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    INFO(seed);
    std::minstd_rand random(seed);
    LedgerRig rig;
    std::vector<std::string> proposed, sent;
    std::set<Ticket> abandoned;
    for (int step = 0; step < 300 || rig.proposals.settled() < proposed.size(); ++step) {
      const auto dice = random() % 100;
      if (dice < 15 && step < 300) {
        proposed.emplace_back(random() % 3 * (random() % 60), static_cast<char>('a' + step % 26));
        rig.proposals.add(proposed.back());
      } else if (dice == 15) {
        for (Ticket t = rig.proposals.settled(); t < proposed.size();) abandoned.insert(++t);
        rig.proposals.abandon();
      } else if (dice < 20) {
        rig.proposals.go_back();
      } else if (dice < 22) {
        rig.ledger = Ledger::restore(rig.ledger.snapshot("")).value().first;
      } else if (dice < 50) {
        if (std::string bytes = rig.next_batch(40); !bytes.empty()) sent.push_back(bytes);
      } else if (!sent.empty()) {
        const std::size_t reach = std::min<std::size_t>(sent.size(), dice < 90 ? 4 : 1000);
        rig.store(sent[sent.size() - 1 - random() % reach]);
      }
    }
    std::vector<std::string> expected;
    for (Ticket ticket = 1; ticket <= proposed.size(); ++ticket) {
      if (!abandoned.contains(ticket) || std::ranges::count(rig.tickets, ticket) > 0) {
        expected.push_back(proposed[ticket - 1]);
      }
    }
    CHECK(rig.entries == expected);
    CHECK(std::ranges::is_sorted(rig.tickets));
    CHECK(rig.ledger.position() == expected.size());
    CHECK(rig.proposals.bytes() == 0);
  }
}

TEST_CASE_FIXTURE(LedgerRig,
                  "a forgotten writer's old batch is not applied again, but it may go on") {
  proposals.add("first");
  const std::string first = next_batch();
  CHECK(store(first));
  crowd_out();
  CHECK(ledger.next_of(1) == 0);
  CHECK_FALSE(store(first));
  proposals.add("second");
  CHECK(store(next_batch()));
  CHECK_FALSE(store(first));
  CHECK(entries == std::vector<std::string>{"first", "second"});
}

TEST_CASE_FIXTURE(LedgerRig, "an entry whose start was forgotten is sent again from its start") {
  const std::string entry = std::string(100, 'a') + "end";
  proposals.add(entry);
  CHECK(store(next_batch()));
  crowd_out();
  CHECK_FALSE(store(next_batch()));
  proposals.recut_if_orphaned(ledger.next_of(1));
  CHECK(store(next_batch()));
  CHECK(store(next_batch()));
  CHECK(entries == std::vector{entry});
}

TEST_CASE_FIXTURE(LedgerRig, "the first origin decides the era, and other eras' batches are void") {
  ledger.offer(kEra + 1, Origin{50});
  const Batch batch{.number = 1, .floor = 1, .position = 7, .pieces = {"x"}};
  CHECK_FALSE(store(encode({kEra + 1, 1, batch})));
  CHECK(store(encode({kEra, 1, batch})));
  CHECK(ledger.position() == 8);
}

TEST_CASE("the stored format stays as it is, and nothing cut short is taken for a message") {
  const std::string bytes = encode({300, 2, Batch{3, 4, 5, 6, 7, true, false, {"ab", ""}}});
  CHECK(bytes == std::string("SWL\1\xac\2\2\1\3\4\5\6\7\1\0\2\2ab\0", 20));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CHECK(decode(bytes.substr(0, size)).error() == Illegible::junk);
  }
  CHECK(decode("SWL\2").error() == Illegible::newer_format);
  CHECK(decode("SWL\1\1\1\77").error() == Illegible::junk);

  const std::string snapshot = Ledger().snapshot("state");
  CHECK(snapshot == std::string("\1\0\0\0\0\0\5state", 12));
  CHECK(Ledger::restore(snapshot).value().second == "state");
  CHECK_FALSE(Ledger::restore(snapshot.substr(0, 11)).has_value());
}

TEST_CASE("every other kind of message keeps its stored form too") {
  const auto is_stored_as = [](const Message& message, const std::string& body) {
    const std::string bytes = "SWL\1\11\2" + body;
    const auto decoded = decode(bytes);
    return encode(message) == bytes && decoded && encode(*decoded) == bytes;
  };
  CHECK(is_stored_as({kEra, 2, Origin{5}}, std::string("\0\5", 2)));
  CHECK(is_stored_as({kEra, 2, Call{}}, "\2"));
  CHECK(is_stored_as({kEra, 2, Vote{4, 5}}, "\3\4\5"));
  CHECK(is_stored_as({kEra, 2, Plea{}}, "\4"));
  CHECK(is_stored_as({kEra, 2, Chunk{"xy"}}, "\5\2xy"));
  CHECK(is_stored_as({kEra, 2, Manifest{3, 4, "z", {5, 7}}}, "\6\1z\3\4\2\5\7"));
}

TEST_CASE_FIXTURE(LedgerRig, "a snapshot keeps its stored form with a writer amid an entry") {
  CHECK(store(
      encode({kEra, 7, Batch{.number = 3, .floor = 3, .unfinished = true, .pieces = {"xy"}}})));
  CHECK(ledger.snapshot("s") == std::string("\1\11\1\0\0\1\7\4\1\2xy\1s", 14));
}

}  // namespace
}  // namespace spillway::cluster::replicated
