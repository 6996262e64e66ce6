// What the store keeps in NATS. The first piece of the input is a snapshot of its state, and each
// other one is tried as an entry of its log, as a stored event, and as a record of an index.
#include "cluster/store/events/envelope.hpp"
#include "cluster/store/index/index_format.hpp"
#include "cluster/store/state/store_state.hpp"
#include "fuzz/pieces.hpp"
#include "fuzz/target.hpp"

namespace spillway::fuzz::cluster_store {
namespace {

using namespace cluster::jetstore;
using namespace std::chrono_literals;
using cluster::MemberId;

template <class T>
Expected<T> unpack_checked(std::string_view bytes) {
  auto value = unpack<T>(ExactCopy(bytes).view());
  if (!value) return value;
  const std::string packed = pack(*value);
  const auto again = unpack<T>(packed);
  require(again && pack(*again) == packed, "a second round changes nothing");
  return value;
}

// What a node reads of the state between entries.
void query(const StoreState& state) {
  state.holders();
  state.schedules.next();
  state.schedules.earliest(10);
  state.schedules.taken_by(MemberId{1}, {10});
  for (const auto& [name, queue] : state.queues) {
    state.reached_in(name.stream);
    queue.next({1, 0}, state.schedules.skew());
    queue.dead(0, 10);
  }
}

constexpr std::size_t kBlockSize = 2;

void try_as_index_record(std::string_view bytes) {
  std::vector<SummaryPart> parts(2);
  if (const auto block = TopicBlock::decode(bytes, kBlockSize)) {
    const auto again = TopicBlock::decode(block->encode(4 * bytes.size() + 64), kBlockSize);
    require(again && again->keys() == block->keys(), "a block keeps its topics");
    SummaryPart::add_block(parts, 1, *block);
  }
  if (const auto part = SummaryPart::decode(bytes)) SummaryPart::add_part(parts, 2, 2, *part);
  for (SummaryPart& part : parts) {
    part.sort();
    const auto again = SummaryPart::decode(part.encode());
    require(again && again->blocks_with(0) == part.blocks_with(0), "a part keeps its blocks");
  }
}

void run(std::string_view input) {
  const std::vector<std::string_view> pieces = split(input);
  auto restored = StoreState::from(ExactCopy(pieces.front()).view());
  StoreState state = restored ? std::move(*restored) : StoreState{};
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    if (const auto envelope = unpack_checked<Envelope>(pieces[i])) envelope->open();
    static_cast<void>(Envelope::decode(ExactCopy(pieces[i]).view()));
    try_as_index_record(ExactCopy(pieces[i]).view());
    if (auto entry = unpack_checked<StoreEntry>(pieces[i])) state.apply(std::move(*entry));
    query(state);
  }
  const std::string snapshot = state.snapshot();
  const auto again = StoreState::from(snapshot);
  require(again && again->checksum() == state.checksum() && again->snapshot() == snapshot,
          "a node that restores has the same state");

  for (const MemberId member : state.holders()) state.apply(entry::Release{member});
  require(state.holders().empty(), "all that members hold can be released");
}

Seeds seeds() {
  const MemberId member{1};
  const QueueName queue{"s", "q"};
  const Time now{1'000'000s};
  const SequenceRange retained{1, 9};
  const wamp::OwnedPayload payload({Serializer::json, "[1]", ""});
  using Kind = Settlement::Kind;
  const std::vector<StoreEntry> setting_up{
      entry::Declare{member, {}, "s", {"t"}},
      entry::OpenQueue{queue, {1s, 2}, retained},
      entry::Fetch{queue, 0, member, FetchId{1}, 4, now, retained},
      entry::Settle{queue, 1, member, {{1}, {2, Kind::retry, now + 1s}, {3, Kind::dead_letter}}},
      entry::PutSchedule{{PublicationId{1}, 0, "k", now, false, "t", payload}, {}, now},
      entry::PutSchedule{{PublicationId{2}, 0, "d", now + 1s, true, "t", payload}, "t", now},
      entry::TakeDue{member, 1, {}, {1}, now}};
  const std::vector<StoreEntry> going_on{
      entry::Shift{1, 5s},
      entry::TakeDue{member, 1, {PublicationId{1}}, {5}, now + 1h},
      entry::CancelSchedule{{{}, "d"}},
      entry::UndoFetch{queue, FetchId{1}},
      entry::SettleDead{queue, 3, true, retained},
      entry::Inspect{queue, {3, 9}},
      entry::Trim{"s", 3},
      entry::Rewind{"s", 2},
      entry::Release{member},
      entry::DeleteQueue{queue}};
  const auto seed = [](const std::string& snapshot, const std::vector<StoreEntry>& entries) {
    std::vector<std::string> pieces{snapshot};
    for (const StoreEntry& one : entries) pieces.push_back(pack(one));
    return joined(pieces);
  };
  StoreState state;
  for (const StoreEntry& one : setting_up) state.apply(one);
  const QueueName filtered{"s", "f"};
  const entry::FetchFiltered fetch_filtered{{filtered, 0, member, FetchId{2}, 1, now, {3, 9}},
                                            {retained, {4, 6}, 1}};
  StoreState upgraded = state;
  upgraded.apply(entry::OpenFilteredQueue{{filtered, {}, retained}, {"t"}});
  TopicBlock block(kBlockSize);
  block.set(0, "a.b");
  block.set(1, "a.c");
  std::vector<SummaryPart> parts(1);
  SummaryPart::add_block(parts, 0, block);
  parts[0].sort();
  return {
      seed(upgraded.snapshot(), {entry::Upgrade{}, fetch_filtered}),
      joined(
          {"", block.encode(100), parts[0].encode(), Envelope::of({.topic = "t"}).encode(kFormat)}),
      seed("", setting_up),
      seed(pack(state), going_on),
      seed("", {entry::BeginImport{"db", {{"s", 4}}}, entry::FinishImport{"db", pack(state)}}),
      joined(
          {"",
           pack(Envelope::of(
               {.publication = PublicationId{1}, .time = now, .topic = "t", .payload = payload}))}),
  };
}

const Target kTarget("cluster_store", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::cluster_store
