#include "cluster/store/shared_state.hpp"

#include <algorithm>
#include <utility>

namespace spillway::cluster::jetstore {
namespace {

struct Applier {
  Verdict operator()(const entry::Barrier& /*nothing*/) const { return {}; }

  Verdict operator()(entry::Declare& it) const {
    StreamState& stream = state.streams[it.stream];
    if (!stream.accepts(it)) return false;
    if (it.claim != entry::Declare::Claim::rejoined || !stream.definition)
      stream.definition = std::move(it.definition);
    if (it.member != MemberId{}) stream.members.insert(it.member);
    return true;
  }

  Verdict operator()(const entry::Trim& it) const {
    Sequence& first = state.streams[it.stream].first;
    first = std::max(first, it.first);
    return {};
  }

  Verdict operator()(const entry::Release& it) const {
    for (auto& [name, stream] : state.streams) stream.members.erase(it.member);
    for (auto& [name, queue] : state.queues) queue.release(it.member);
    state.schedules.release(it.member);
    return {};
  }

  Verdict operator()(const entry::Shift& it) const {
    state.schedules.shift(it.term, it.jump);
    return {};
  }

  Verdict operator()(const entry::OpenQueue& it) const {
    if (state.queues.contains(it.name)) return {};
    const auto siblings = std::distance(state.queues.lower_bound({it.name.stream, ""}),
                                        state.queues.lower_bound({it.name.stream + '\0', ""}));
    if (std::cmp_less(siblings, store::streams::kMaxQueues)) {
      state.queues.try_emplace(it.name, ++state.queues_made, it.settings, it.held.first - 1);
    }
    return {};
  }

  Verdict operator()(const entry::DeleteQueue& it) const { return state.queues.erase(it.name) > 0; }

  Verdict operator()(const entry::Inspect& it) const {
    if (QueueState* queue = find(it.name)) queue->catch_up(it.held);
    return {};
  }

  Verdict operator()(const entry::Fetch& it) const {
    QueueState* queue = find(it.name, it.queue);
    if (queue == nullptr) return Granted{};
    return queue->fetch(it.member, it.id, it.count, it.now - state.schedules.skew(), it.held);
  }

  Verdict operator()(const entry::UndoFetch& it) const {
    if (QueueState* queue = find(it.name)) queue->undo(it.id);
    return {};
  }

  Verdict operator()(entry::Settle& it) const {
    QueueState* queue = find(it.name, it.queue);
    if (queue == nullptr) return {};
    for (Settlement& settlement : it.settlements) {
      if (settlement.due != Time{}) settlement.due -= state.schedules.skew();
      // Work that was done stays done, even if its node was taken for dead meanwhile.
      queue->settle(it.member, settlement, it.queue != 0);
    }
    return {};
  }

  Verdict operator()(const entry::SettleDead& it) const {
    QueueState* queue = find(it.name);
    if (queue == nullptr) return false;
    queue->catch_up(it.held);
    return queue->settle_dead(it.sequence, it.requeue);
  }

  Verdict operator()(entry::PutSchedule& it) const {
    return state.schedules.put(std::move(it.schedule), it.only_over, it.now);
  }

  Verdict operator()(const entry::CancelSchedule& it) const {
    return state.schedules.cancel(it.name);
  }

  Verdict operator()(const entry::TakeDue& it) const {
    for (const PublicationId id : it.fired) state.schedules.forget(id);
    state.schedules.take(it.member, it.term, it.most, it.now);
    return {};
  }

  Verdict operator()(const entry::BeginImport& it) const {
    if (!state.is_unused()) return state.imported_from == it.source;
    state.imported_from = it.source;
    state.importing = true;
    for (const auto& [name, offset] : it.offsets) state.streams[name].offset = offset;
    return true;
  }

  Verdict operator()(const entry::FinishImport& it) const {
    if (state.imported_from != it.source) return false;
    if (!state.importing) return true;
    auto imported = SharedState::from(it.snapshot);
    if (!imported) return false;
    state.queues = std::move(imported->queues);
    state.queues_made = imported->queues_made;
    state.schedules = std::move(imported->schedules);
    state.importing = false;
    return true;
  }

  QueueState* find(const QueueName& name, std::uint64_t id = 0) const {
    return state.queue(name, id) != nullptr ? &state.queues.at(name) : nullptr;
  }

  SharedState& state;
};

}  // namespace

bool StreamState::accepts(const entry::Declare& declared) const {
  using Claim = entry::Declare::Claim;
  if (!definition || !has_others_than(declared.member)) return true;
  const Definition& wanted = declared.definition;
  if (declared.claim == Claim::starting) return *definition == wanted;
  return definition->topic == wanted.topic && definition->match == wanted.match;
}

Expected<SharedState> SharedState::from(std::string_view snapshot) {
  if (snapshot.empty()) return SharedState{};
  auto state = unpack<SharedState>(snapshot);
  if (!state) return state;
  for (auto& [name, queue] : state->queues) queue.rebuild();
  state->schedules.rebuild();
  return state;
}

std::uint64_t SharedState::checksum() const {
  std::uint64_t sum = mixed(queues_made, schedules.checksum(), importing);
  for (const char byte : pack(streams)) sum = mixed(sum, static_cast<unsigned char>(byte));
  for (const auto& [name, queue] : queues) sum = mixed(sum, queue.checksum());
  return sum;
}

Verdict SharedState::apply(Entry entry) { return std::visit(Applier{*this}, entry); }

const StreamState& SharedState::stream(const std::string& name) const {
  static const StreamState kUnknown;
  const auto found = streams.find(name);
  return found != streams.end() ? found->second : kUnknown;
}

const QueueState* SharedState::queue(const QueueName& name, std::uint64_t id) const {
  const auto found = queues.find(name);
  return found != queues.end() && (id == 0 || id == found->second.id()) ? &found->second : nullptr;
}

std::set<MemberId> SharedState::holders() const {
  std::set<MemberId> all = schedules.holders();
  for (const auto& [name, stream] : streams)
    all.insert(stream.members.begin(), stream.members.end());
  for (const auto& [name, queue] : queues) {
    for (const auto& [member, count] : queue.holders()) all.insert(member);
  }
  return all;
}

bool SharedState::is_unused() const {
  return imported_from.empty() && queues.empty() && !schedules.next() &&
         schedules.holders().empty();
}

}  // namespace spillway::cluster::jetstore
