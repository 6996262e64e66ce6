// The state log's entries and snapshots. Each piece of the input is a snapshot if it starts with
// 0xff, and otherwise an entry. A node applies them while it has clients.
#include "fuzz/pieces.hpp"
#include "fuzz/two_nodes.hpp"

namespace spillway::fuzz::cluster_state {
namespace {

using namespace cluster;

void check_entry(std::string_view bytes) {
  const auto entry = decode_entry(ExactCopy(bytes).view());
  if (!entry) return;
  const std::string encoded = encode(*entry);
  const auto again = decode_entry(encoded);
  require(again && encode(*again) == encoded, "a second round changes no entry");
}

// Returns whether it is readable.
bool check_snapshot(std::string_view bytes) {
  ClusterState::Watcher nobody;
  ClusterState state(nobody);
  if (state.restore(ExactCopy(bytes).view())) {
    require(state.in_order().empty() && state.renewals().empty(),
            "a damaged snapshot leaves an empty state");
    return false;
  }
  const SnapshotParts parts = state.snapshot();
  const std::string encoded = parts.join();
  require(encoded.size() == parts.size, "a snapshot has the size that it announces");
  ClusterState again(nobody);
  require(!again.restore(encoded) && again.checksum() == state.checksum() &&
              again.snapshot().join() == encoded,
          "a second round changes no snapshot");
  return true;
}

void run(std::string_view input) {
  TwoNodes world;
  world.b.frozen = true;
  const std::string swapped = world.with_ids_swapped(input);
  for (const std::string_view piece : split(swapped)) {
    if (piece.starts_with('\xff')) {
      check_snapshot(piece.substr(1));
      world.a.restore(piece.substr(1));
      continue;
    }
    check_entry(piece);
    world.log.push_back({nullptr, 0, std::string(piece)});
    world.settle();
  }
  require(check_snapshot(world.a.snapshot()), "the state that entries lead to can be restored");
  world.near.publish("topic");
  world.near.send_message({32, ++world.near.last_request, {{"get_retained", true}}, "topic"});
  world.require_serving();
}

Seeds seeds() {
  TwoNodes world;
  const MemberId author = world.b.node.membership().self();
  const auto entry = [&](StateEntry::Verb verb, Record record,
                         EndReason why = EndReason::released) {
    return encode({verb, std::move(record), why, 0, author});
  };
  const auto add = [&](Record record) { return entry(StateEntry::Verb::add, std::move(record)); };
  const auto remove = [&](Record record) {
    return entry(StateEntry::Verb::remove, std::move(record));
  };
  const SessionId far = TwoNodes::kFar;
  const wamp::OwnedPayload payload({Serializer::json, "[1]", ""});
  const Ownership owner{"topic", "", far, ListenerId{1}, OfferId{1}, Epoch{1}};
  const std::vector<std::vector<std::string>> stories{
      {add(SessionRecord{.session = SessionId{9}, .transport = "parked", .resume_key = "key"}),
       add(SubscriptionRecord{SessionId{9}, wamp::Match::prefix, "top"}), add(SlowSession{far}),
       entry(StateEntry::Verb::update,
             SessionRecord{.session = SessionId{9},
                           .updated_identity = realm::Identity{"joe", "user"},
                           .authextra = wire::pack({{"token", 1}})}),
       remove(SessionRecord{SessionId{9}})},
      {add(RegistrationRecord{far, wamp::Match::exact, "near"}),
       remove(RegistrationRecord{far, wamp::Match::exact, "far"})},
      {add(RetainedRecord{"topic", PublicationId{1}, payload}),
       add(RetainedRecord{"topic", PublicationId{2}, payload, {{"exclude", {1}}}, {{"x", 1}}}),
       add(DeletedTopic{"news"})},
      {add(ListenerRecord{far, ListenerId{1}, "topic", "exact", "", 1000, 2}), add(owner),
       add(LeaseLost{}), entry(StateEntry::Verb::renew_and_lead, Member{})},
      {add(TestamentRecord{far, 1, {.topic = "news", .payload = payload}}),
       add(Member{{}, "c", 1, 3000}),
       entry(StateEntry::Verb::remove, Member{author}, EndReason::heartbeat)},
  };
  // Not a node's own state, whose random ids would give other mutations in each run.
  ClusterState::Watcher nobody;
  ClusterState state(nobody);
  Position position = number(author);
  const auto apply = [&](const std::string& bytes) {
    state.apply(*decode_entry(bytes), position++);
  };
  apply(add(Member{{}, "b", 1, 3000}));
  apply(add(SessionRecord{far}));
  Seeds all{add(Member{{}, "\xc0", 1, 3000})};
  for (const auto& story : stories) {
    all.push_back(joined(story));
    apply(story.front());
  }
  apply(add(owner));
  all.push_back("\xff" + state.snapshot().join());
  return all;
}

const Target kTarget("cluster_state", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::cluster_state
