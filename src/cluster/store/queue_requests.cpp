#include "cluster/store/queue_requests.hpp"

#include <algorithm>
#include <utility>

#include "wamp/messages/random_id.hpp"

namespace spillway::cluster::jetstore {
namespace {

StoreEntry entry_to_open(const QueueName& name, const QueueSettings& settings, Sequence after) {
  entry::OpenQueue open{name, settings, {after + 1, after}};
  if (!settings.filter) return open;
  return entry::OpenFilteredQueue{open, *settings.filter};
}

}  // namespace

void QueueRequests::open(const QueueName& name, const QueueSettings& settings,
                         const Callback<std::optional<QueueSettings>>& callback) {
  using Made = std::optional<Opened>;
  const auto start = std::make_shared<Sequence>();  // of a new queue
  // Report the deletion of an earlier queue of this name before the reply, and this queue's after.
  const auto respond = [this, name, callback, start](const Made& made) {
    notify_observer();
    if (!made) return callback(std::optional<QueueSettings>());
    if (id_of(name) != made->id) opened_[name] = *made;
    QueueSettings fixed = made->settings;
    fixed.after = *start;
    callback(std::optional(std::move(fixed)));
    notify_observer();
  };
  const auto propose = [=, this](const Callback<Made>& reply, SequenceRange retained) {
    if (settings.filter && core_.state().format == kFirstFormat) {
      return reply(Failure{
          "a queue cannot have a filter while a node of an earlier release is in the cluster"});
    }
    const Sequence after = std::min(settings.after, retained.last);
    const std::uint64_t rewinds = core_.stream(name.stream).storage.rewinds();
    const Sequence cursor = std::max(after, retained.first - 1);
    *start = core_.state().queue(name) == nullptr ? cursor : 0;
    core_.commit(entry_to_open(name, settings, cursor), core_.holding(lane_of(name), reply),
                 [=, this](const ApplyResult&) -> Made {
                   const QueueState* queue = core_.state().queue(name);
                   if (queue == nullptr) return std::nullopt;
                   return Opened{.id = queue->id(),
                                 .settings = queue->settings(),
                                 .after = std::min(after, queue->cursor()),
                                 .rewinds = rewinds};
                 });
  };
  core_.run_in_order(lane_of(name), &name.stream, or_fail<Made>(callback, respond), 0, propose);
}

void QueueRequests::find(const QueueName& name, Callback<std::optional<QueueSettings>> callback) {
  core_.commit_in_order(lane_of(name), entry::Barrier{}, std::move(callback),
                        [this, name](const ApplyResult&) {
                          const QueueState* queue = core_.state().queue(name);
                          return queue != nullptr ? std::optional(queue->settings()) : std::nullopt;
                        });
}

void QueueRequests::list(const std::string& stream,
                         const Callback<std::vector<std::string>>& callback) {
  const auto respond = [this, stream, callback] { callback(core_.state().queue_names(stream)); };
  core_.state_machine.when_open(core_.responses.reserve_unordered(or_fail(callback, respond)));
}

void QueueRequests::remove(const QueueName& name, const Callback<bool>& callback) {
  const auto respond = [this, callback](bool existed) {
    notify_observer();
    callback(existed);
  };
  core_.commit_in_order(lane_of(name), entry::DeleteQueue{name}, or_fail<bool>(callback, respond),
                        as_bool);
}

void QueueRequests::fetch(const QueueName& name, BatchLimit limit, Time now,
                          const Callback<FetchResult>& callback) {
  const std::uint64_t id = id_of(name);
  const auto rewinds = std::make_shared<std::uint64_t>();  // the stream's count when it was queried
  const auto last = std::make_shared<Sequence>();          // its last event at that time
  // `next` is computed at delivery, so that an old response cannot override a newer notification.
  const auto respond = [this, name, id, callback, rewinds, last](FetchResult fetched) {
    if (*rewinds != core_.stream(name.stream).storage.rewinds()) take_back_lost(name, id, fetched);
    if (!fetched.next) fetched.next = next_of(name, id, *last);
    if (id != 0 && id == id_of(name)) opened_[name].next = fetched.next;
    callback(std::move(fetched));
  };
  const auto propose = [=, this](const Callback<FetchResult>& reply, SequenceRange retained) {
    const JetStreamStream& storage = core_.stream(name.stream).storage;
    *rewinds = storage.rewinds();
    *last = retained.last;
    const MemberId self = core_.membership.self();
    const bool has_any = next_of(name, id).value_or(Time::max()) <= now;
    if (self == MemberId{} || (!has_any && core_.state_machine.is_settled()))
      return reply(FetchResult{});
    if (auto failure = core_.state_machine.admission_error()) return reply(std::move(*failure));
    const std::uint64_t count =
        std::min<std::uint64_t>(limit.count, limit.bytes / storage.average_size() + 1);
    const entry::Fetch request{name, id, self, wamp::random_id<FetchId>(), count, now, retained};
    const QueueState* queue = core_.state().queue(name, id);
    const Callback<ApplyResult> applied = on_leased(request, limit.bytes, reply);
    if (queue != nullptr && queue->settings().filter) return select(request, *queue, applied);
    core_.state_machine.propose(request, applied);
  };
  core_.run_in_order(lane_of(name), &name.stream, or_fail<FetchResult>(callback, respond), 0,
                     propose);
}

// Holds the lane, since the next fetch searches from where this one leaves the cursor.
void QueueRequests::select(entry::Fetch request, const QueueState& queue,
                           const Callback<ApplyResult>& callback) {
  OpenStream& stream = core_.stream(request.name.stream);
  request.queue = queue.id();
  const Callback<ApplyResult> applied = core_.holding(lane_of(request.name), callback);
  // Other nodes may take the first matches in the meantime. One more lets the cursor move up to it.
  const std::size_t nodes = std::clamp<std::size_t>(stream.storage.state().members.size(), 1, 4);
  const Query query{{queue.cursor() + 1, request.retained.last},
                    {request.count * nodes + 1},
                    false,
                    queue.settings().filter};
  const auto propose = [this, &stream, request, query, applied](Matches found) mutable {
    const Sequence first = std::max(request.retained.first, stream.storage.checked_range().first);
    request.retained.first = first;
    std::erase_if(found.sequences, [first](Sequence sequence) { return sequence < first; });
    const Sequence last =
        found.rest.first > found.rest.last ? query.range.last : found.rest.first - 1;
    entry::FetchFiltered entry{
        request, {{query.range.first, std::max(last, first - 1)}, std::move(found.sequences)}};
    stream.topic_search.count_expired(query.filter.value_or(TopicFilter{}),
                                      {query.range.first, first - 1},
                                      [this, entry, applied](std::uint64_t expired) mutable {
                                        entry.selection.expired = expired;
                                        core_.state_machine.propose(entry, applied);
                                      });
  };
  stream.topic_search.find(query, or_fail<Matches>(applied, propose));
}

void QueueRequests::poll(bool leads) {
  is_polled_ = true;
  if (leads && !std::exchange(is_passing_expired_, true)) pass_expired_after({});
}

// Counts what each queue with a filter has missed, while the topics of those events are known.
void QueueRequests::pass_expired_after(const QueueName& previous) {
  const auto& queues = core_.state().queues;
  const auto next = std::find_if(queues.upper_bound(previous), queues.end(), [&](const auto& one) {
    return one.second.settings().filter &&
           one.second.cursor() + 1 < core_.stream(one.first.stream).storage.known_range().first;
  });
  is_passing_expired_ = next != queues.end();
  if (!is_passing_expired_) return;
  const QueueName name = next->first;
  const auto pass = [this, name](const Callback<ApplyResult>& reply, SequenceRange retained) {
    const QueueState* queue = core_.state().queue(name);
    if (queue == nullptr || !queue->settings().filter) return reply(ApplyResult());
    select({.name = name, .retained = retained}, *queue, reply);
  };
  const Callback<ApplyResult> go_on = [this, name](const auto& /*the next poll tries again*/) {
    pass_expired_after(name);
  };
  core_.run_in_order(lane_of(name), &name.stream, go_on, 0, pass);
}

Callback<ApplyResult> QueueRequests::on_leased(const entry::Fetch& request, std::size_t bytes,
                                               const Callback<FetchResult>& reply) {
  // Undo a failed fetch, or its events would stay leased for as long as this node is a member.
  const Callback<FetchResult> undo = [this, request, reply](Expected<FetchResult> failed) {
    core_.state_machine.propose_without_timeout(entry::UndoFetch{request.name, request.id});
    reply(std::move(failed));
  };
  const auto hand_over = [this, request, reply](const Granted& granted, std::vector<Lease> leases) {
    std::set<Sequence> loaded;
    for (const Lease& lease : leases) loaded.insert(lease.event.sequence);
    entry::Settle rest{request.name, request.queue, request.member};
    // An event that was corrupt during the search may have been read now, and have another topic.
    if (const QueueState* queue = core_.state().queue(request.name, request.queue)) {
      std::erase_if(leases, [&, &filter = queue->settings().filter](const Lease& lease) {
        if (!filter || lease.event.is_corrupt || filter->matches(lease.event.topic)) return false;
        rest.settlements.push_back({lease.event.sequence, Settlement::Kind::finish});
        return true;
      });
    }
    for (const Grant& grant : granted.grants) {
      if (!loaded.contains(grant.sequence))
        rest.settlements.push_back({grant.sequence, Settlement::Kind::unsent});
    }
    FetchResult fetched{std::move(leases), granted.missed};
    if (!rest.settlements.empty()) {
      core_.state_machine.propose_without_timeout(rest);
      fetched.next = Time{};  // the state does not show the returned events yet
    }
    reply(std::move(fetched));
  };
  return or_fail<ApplyResult>(undo, [=, this](const ApplyResult& result) {
    const auto& granted = std::get<Granted>(result);
    load(request.name, granted.grants, bytes,
         or_fail<std::vector<Lease>>(undo, std::bind_front(hand_over, granted)));
  });
}

// A rewind was reported while this response was pending, so its leases past that point are
// returned: NATS may have lost their events.
void QueueRequests::take_back_lost(const QueueName& name, std::uint64_t id, FetchResult& fetched) {
  const Sequence kept = core_.stream(name.stream).storage.kept();
  entry::Settle lost{name, id, core_.membership.self()};
  std::erase_if(fetched.leases, [&](const Lease& lease) {
    if (lease.event.sequence <= kept) return false;
    lost.settlements.push_back({lease.event.sequence, Settlement::Kind::unsent});
    return true;
  });
  if (lost.settlements.empty()) return;
  core_.state_machine.propose_without_timeout(lost);
  fetched.next = Time{};
}

void QueueRequests::settle(const QueueName& name, std::vector<Settlement> settlements, Done done) {
  if (settlements.empty()) return core_.responses.reserve(lane_of(name), std::move(done))(kDone);
  const std::size_t bytes = settlements.size() * sizeof(Settlement);
  entry::Settle request{name, id_of(name), core_.membership.self(), std::move(settlements)};
  core_.commit_in_order(lane_of(name), std::move(request), std::move(done), as_done, bytes);
}

void QueueRequests::stats(const QueueName& name, Callback<std::optional<QueueStats>> callback) {
  using Stats = std::optional<QueueStats>;
  const auto inspect = [=, this](const Callback<Stats>& reply, SequenceRange retained) {
    const auto count = [=, this](const ApplyResult&) {
      const QueueState* queue = core_.state().queue(name);
      if (queue == nullptr) return reply(Stats());
      const auto& filter = queue->settings().filter;
      if (!filter) return reply(Stats(queue->stats(retained)));
      const QueueStats behind = queue->stats({retained.first, queue->cursor()});
      counter_for(name, *filter)
          .count({std::max(queue->cursor() + 1, retained.first), retained.last},
                 or_fail<std::uint64_t>(reply, [reply, behind](std::uint64_t ahead) {
                   reply(Stats({behind.pending + ahead, behind.leased, behind.dead}));
                 }));
    };
    core_.state_machine.propose(entry::Inspect{name, retained}, or_fail<ApplyResult>(reply, count));
  };
  core_.run_in_order(lane_of(name), &name.stream, std::move(callback), 0, inspect);
}

MatchCounter& QueueRequests::counter_for(const QueueName& name, const TopicFilter& filter) {
  const auto found = counters_.find(name);
  if (found != counters_.end() && found->second->filter() == filter) return *found->second;
  std::erase_if(counters_,
                [&](const auto& one) { return core_.state().queue(one.first) == nullptr; });
  OpenStream& stream = core_.stream(name.stream);
  return *(counters_[name] =
               std::make_shared<MatchCounter>(stream.topic_search, stream.index, filter));
}

void QueueRequests::dead(const QueueName& name, Sequence after, BatchLimit limit,
                         Callback<std::optional<std::vector<Lease>>> callback) {
  using Dead = std::optional<std::vector<Lease>>;
  core_.run_in_order(
      lane_of(name), &name.stream, std::move(callback), 0,
      [=, this](const Callback<Dead>& reply, SequenceRange retained) {
        const auto list = [=, this](const ApplyResult&) {
          const QueueState* queue = core_.state().queue(name);
          if (queue == nullptr) return reply(Dead());
          load(name, queue->dead(after, limit.count), limit.bytes,
               or_fail<std::vector<Lease>>(
                   reply, [reply](std::vector<Lease> leases) { reply(Dead(std::move(leases))); }));
        };
        core_.state_machine.propose(entry::Inspect{name, retained},
                                    or_fail<ApplyResult>(reply, list));
      });
}

void QueueRequests::settle_dead(const QueueName& name, Sequence sequence, bool requeue,
                                Callback<bool> callback) {
  core_.run_in_order(
      lane_of(name), &name.stream, std::move(callback), 0,
      [=, this](const auto& reply, SequenceRange retained) {
        core_.commit(entry::SettleDead{name, sequence, requeue, retained}, reply, as_bool);
      });
}

void QueueRequests::notify_observer() {
  if (!core_.state_machine.is_current()) return;
  const Sequence last = std::exchange(is_polled_, false) ? kMaxId : 0;
  for (auto place = opened_.begin(); place != opened_.end();) {
    const QueueName name = place->first;
    Opened& opened = place->second;
    if (!core_.state_machine.is_settled(opened.reopening)) {
      ++place;
      continue;
    }
    if (const QueueState* queue = core_.state().queue(name);
        std::exchange(opened.reopening, 0) != 0 && queue != nullptr) {
      opened.id = queue->id();
      opened.next.reset();
    }
    if (core_.state().queue(name, opened.id) == nullptr) {
      place = opened_.erase(place);
      if (core_.observer.queue_deleted) core_.observer.queue_deleted(name);
      continue;
    }
    const auto next = next_of(name, opened.id, last);
    if (next && *next < opened.next.value_or(Time::max())) {
      opened.next = next;
      if (core_.observer.queue_has_more) core_.observer.queue_has_more(name);
    }
    ++place;
  }
}

// A recreated queue starts where it first did, since its cursor is lost. Events that retention has
// removed count as missed.
void QueueRequests::on_log_rewound() {
  for (auto& [name, opened] : opened_) {
    if (opened.rewinds != core_.stream(name.stream).storage.rewinds()) opened.after = 0;
    opened.reopening = core_.state_machine.propose_without_timeout(
        entry_to_open(name, opened.settings, opened.after));
  }
}

std::uint64_t QueueRequests::id_of(const QueueName& name) const {
  const auto found = opened_.find(name);
  return found != opened_.end() ? found->second.id : 0;
}

std::optional<Time> QueueRequests::next_of(const QueueName& name, std::uint64_t id, Sequence last) {
  const QueueState* queue = core_.state().queue(name, id);
  if (queue == nullptr || core_.membership.self() == MemberId{}) return std::nullopt;
  SequenceRange retained = core_.stream(name.stream).storage.known_range();
  if (queue->settings().filter) retained.last = std::min(retained.last, last);
  return queue->next(retained, core_.state().schedules.skew());
}

void QueueRequests::load(const QueueName& name, const std::vector<Grant>& grants, std::size_t bytes,
                         const Callback<std::vector<Lease>>& callback) {
  std::vector<Sequence> wanted;
  std::map<Sequence, std::uint64_t> attempts;
  for (const auto& [sequence, attempt] : grants) {
    wanted.push_back(sequence);
    attempts[sequence] = attempt;
  }
  const auto pair_up = [callback, attempts = std::move(attempts)](Page page) {
    std::vector<Lease> leases;
    for (Event& event : page.events) {
      const std::uint64_t attempt = attempts.at(event.sequence);
      leases.push_back({std::move(event), attempt});
    }
    callback(std::move(leases));
  };
  core_.stream(name.stream).reader.load(std::move(wanted), bytes, or_fail<Page>(callback, pair_up));
}

}  // namespace spillway::cluster::jetstore
