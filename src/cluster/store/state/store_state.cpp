#include "cluster/store/state/store_state.hpp"

#include <algorithm>
#include <utility>

namespace spillway::cluster::jetstore {
namespace {

// A snapshot of format 2 is one of format 1, and then the queues' filters.
using Filters = std::map<QueueName, TopicFilter>;

Filters filters_in(const StoreState& state) {
  Filters filters;
  for (const auto& [name, queue] : state.queues) {
    if (const auto& filter = queue.settings().filter) filters.emplace(name, *filter);
  }
  return filters;
}

Expected<StoreState> unpack_snapshot(std::string_view snapshot) {
  if (format_of(snapshot) <= kFirstFormat) return unpack<StoreState>(snapshot);
  auto parts = unpack<std::pair<StoreState, Filters>>(snapshot);
  if (!parts) return parts.error();
  StoreState& state = parts->first;
  state.format = kFormat;
  for (auto& [name, filter] : parts->second) {
    if (!state.queues.contains(name)) return Failure{"is damaged"};
    state.queues.at(name).set_filter(std::move(filter));
  }
  return std::move(state);
}

struct Applier {
  ApplyResult operator()(const entry::Barrier& /*nothing*/) const { return {}; }

  ApplyResult operator()(entry::Declare& it) const {
    StreamState& stream = state.streams[it.stream];
    if (!stream.accepts(it)) return false;
    if (it.claim != entry::Declare::Claim::rejoined || !stream.definition)
      stream.definition = std::move(it.definition);
    if (it.member != MemberId{}) stream.members.insert(it.member);
    return true;
  }

  ApplyResult operator()(const entry::Trim& it) const {
    Sequence& first = state.streams[it.stream].first;
    first = std::max(first, it.first);
    return {};
  }

  ApplyResult operator()(const entry::Release& it) const {
    for (auto& [name, stream] : state.streams) stream.members.erase(it.member);
    for (auto& [name, queue] : state.queues) queue.release(it.member);
    state.schedules.release(it.member);
    return {};
  }

  ApplyResult operator()(const entry::Shift& it) const {
    state.schedules.shift(it.term, it.jump);
    return {};
  }

  ApplyResult operator()(const entry::OpenQueue& it) const {
    if (state.queues.contains(it.name)) return {};
    const auto cursor =
        QueueState::first_cursor(it.retained, state.queue_names(it.name.stream).size());
    if (cursor) state.queues.try_emplace(it.name, ++state.queues_made, it.settings, *cursor);
    return {};
  }

  ApplyResult operator()(const entry::DeleteQueue& it) const {
    return state.queues.erase(it.name) > 0;
  }

  ApplyResult operator()(const entry::Inspect& it) const {
    if (QueueState* queue = find(it.name)) queue->catch_up(it.retained);
    return {};
  }

  ApplyResult operator()(const entry::Fetch& it, const Selection& selection = {}) const {
    QueueState* queue = find(it.name, it.queue);
    if (queue == nullptr) return Granted{};
    return queue->fetch(it.member, it.id, it.count, it.now, it.retained, state.schedules.skew(),
                        selection);
  }

  ApplyResult operator()(const entry::UndoFetch& it) const {
    if (QueueState* queue = find(it.name)) queue->undo(it.id);
    return {};
  }

  ApplyResult operator()(const entry::Settle& it) const {
    QueueState* queue = find(it.name, it.queue);
    if (queue == nullptr) return {};
    for (const Settlement& settlement : it.settlements) {
      // Finished work counts even if its node was expelled in the meantime.
      queue->settle_as(it.member, settlement, it.queue != 0, state.schedules.skew());
    }
    return {};
  }

  ApplyResult operator()(const entry::SettleDead& it) const {
    QueueState* queue = find(it.name);
    if (queue == nullptr) return false;
    queue->catch_up(it.retained);
    return queue->settle_dead(it.sequence, it.requeue);
  }

  ApplyResult operator()(entry::PutSchedule& it) const {
    state.schedules.forget_old_keys(it.now);
    return state.schedules.put(std::move(it.schedule), it.only_if_topic, it.now);
  }

  ApplyResult operator()(const entry::CancelSchedule& it) const {
    return state.schedules.cancel(it.name);
  }

  ApplyResult operator()(const entry::TakeDue& it) const {
    for (const PublicationId id : it.fired) state.schedules.forget(id);
    state.schedules.take(it.member, it.term, it.limit, it.now);
    return {};
  }

  ApplyResult operator()(const entry::BeginImport& it) const {
    if (!state.is_unused()) return state.imported_from == it.source;
    state.imported_from = it.source;
    state.importing = true;
    for (const auto& [name, offset] : it.offsets) state.streams[name].offset = offset;
    return true;
  }

  ApplyResult operator()(const entry::FinishImport& it) const {
    if (state.imported_from != it.source) return false;
    if (!state.importing) return true;
    auto imported = StoreState::from(it.snapshot);
    if (!imported) return false;
    state.queues = std::move(imported->queues);
    state.queues_made = imported->queues_made;
    state.schedules = std::move(imported->schedules);
    state.format = std::max(state.format, imported->format);
    state.importing = false;
    return true;
  }

  ApplyResult operator()(const entry::Rewind& it) const {
    Sequence& first = state.streams[it.stream].first;
    first = std::min(first, it.kept + 1);
    for (auto& [name, queue] : state.queues) {
      if (name.stream == it.stream) queue.rewind(it.kept);
    }
    return {};
  }

  ApplyResult operator()(const entry::Upgrade& /*apply() does it*/) const { return true; }

  ApplyResult operator()(entry::OpenFilteredQueue& it) const {
    it.open.settings.filter = std::move(it.filter);
    return (*this)(it.open);
  }

  ApplyResult operator()(const entry::FetchFiltered& it) const {
    return (*this)(it.fetch, it.selection);
  }

  QueueState* find(const QueueName& name, std::uint64_t id = 0) const {
    return state.queue(name, id) != nullptr ? &state.queues.at(name) : nullptr;
  }

  StoreState& state;
};

}  // namespace

bool StreamState::accepts(const entry::Declare& declared) const {
  using Claim = entry::Declare::Claim;
  if (!definition || !has_others_than(declared.member)) return true;
  const StreamDefinition& wanted = declared.definition;
  if (declared.claim == Claim::starting) return *definition == wanted;
  return definition->topic == wanted.topic && definition->match == wanted.match;
}

Expected<StoreState> StoreState::from(std::string_view snapshot) {
  if (snapshot.empty()) return StoreState{};
  auto state = unpack_snapshot(snapshot);
  if (!state) return state;
  bool is_sound = state->schedules.rebuild();
  for (auto& [name, queue] : state->queues) is_sound = is_sound && queue.rebuild();
  if (!is_sound) return Failure{"is damaged"};
  return state;
}

std::string StoreState::snapshot() const {
  Packer packer;
  packer.put_all(format, *this);
  if (format > kFirstFormat) packer.put(filters_in(*this));
  return std::move(packer.bytes);
}

std::uint64_t StoreState::checksum() const {
  std::uint64_t sum = hash_of(queues_made, schedules.checksum(), importing);
  for (const char byte : pack(streams)) sum = hash_of(sum, static_cast<unsigned char>(byte));
  for (const auto& [name, queue] : queues) sum = hash_of(sum, queue.checksum());
  return format == kFirstFormat ? sum : checksum_of(pack(filters_in(*this), format), sum);
}

ApplyResult StoreState::apply(StoreEntry entry) {
  format = std::max(format, format_needed_for(entry));
  return std::visit(Applier{*this}, entry);
}

const StreamState& StoreState::stream(const std::string& name) const {
  static const StreamState kUnknown;
  const auto found = streams.find(name);
  return found != streams.end() ? found->second : kUnknown;
}

const QueueState* StoreState::queue(const QueueName& name, std::uint64_t id) const {
  const auto found = queues.find(name);
  return found != queues.end() && (id == 0 || id == found->second.id()) ? &found->second : nullptr;
}

std::vector<std::string> StoreState::queue_names(const std::string& stream) const {
  std::vector<std::string> names;
  for (auto queue = queues.lower_bound({stream, ""});
       queue != queues.end() && queue->first.stream == stream; ++queue) {
    names.push_back(queue->first.queue);
  }
  return names;
}

Sequence StoreState::reached_in(const std::string& name) const {
  Sequence reached = stream(name).first - 1;
  for (const std::string& queue : queue_names(name))
    reached = std::max(reached, queues.at({name, queue}).cursor());
  return reached;
}

std::set<MemberId> StoreState::holders() const {
  std::set<MemberId> all = schedules.holders();
  for (const auto& [name, stream] : streams)
    all.insert(stream.members.begin(), stream.members.end());
  for (const auto& [name, queue] : queues) {
    for (const auto& [member, count] : queue.holders()) all.insert(member);
  }
  return all;
}

bool StoreState::is_unused() const {
  return imported_from.empty() && queues.empty() && !schedules.next() &&
         schedules.holders().empty();
}

}  // namespace spillway::cluster::jetstore
