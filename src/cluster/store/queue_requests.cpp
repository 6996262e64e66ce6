#include "cluster/store/queue_requests.hpp"

#include <algorithm>
#include <utility>

#include "wamp/messages/random_id.hpp"

namespace spillway::cluster::jetstore {

void QueueRequests::open(const QueueName& name, QueueSettings settings,
                         const Callback<std::optional<QueueSettings>>& callback) {
  using Made = std::optional<std::pair<std::uint64_t, QueueSettings>>;
  // Report the deletion of an earlier queue of this name before the reply, and this queue's after.
  const auto respond = [this, name, callback](const Made& made) {
    notify_observer();
    if (!made) return callback(std::optional<QueueSettings>());
    opened_[name].id = made->first;
    opened_[name].settings = made->second;
    callback(std::optional(made->second));
    notify_observer();
  };
  core_.run_in_order(
      &name.stream, or_fail<Made>(callback, respond), 0,
      [=, this](auto reply, SequenceRange retained) {
        core_.commit(
            entry::OpenQueue{name, settings, retained}, reply, [this, name](const ApplyResult&) {
              const QueueState* queue = core_.state().queue(name);
              return queue != nullptr ? Made({queue->id(), queue->settings()}) : std::nullopt;
            });
      });
}

void QueueRequests::list(const std::string& stream,
                         const Callback<std::vector<std::string>>& callback) {
  const auto respond = [this, stream, callback] { callback(core_.state().queue_names(stream)); };
  core_.state_machine.when_open(core_.responses.reserve(or_fail(callback, respond)));
}

void QueueRequests::remove(const QueueName& name, const Callback<bool>& callback) {
  const auto respond = [this, callback](bool existed) {
    notify_observer();
    callback(existed);
  };
  core_.commit_in_order(entry::DeleteQueue{name}, or_fail<bool>(callback, respond), as_bool);
}

void QueueRequests::fetch(const QueueName& name, BatchLimit limit, Time now,
                          const Callback<FetchResult>& callback) {
  const std::uint64_t id = id_of(name);
  const auto rewinds = std::make_shared<std::uint64_t>();  // the stream's count when it was queried
  // `next` is computed at delivery, so that an old response cannot override a newer notification.
  const auto respond = [this, name, id, callback, rewinds](FetchResult fetched) {
    if (*rewinds != core_.stream(name.stream).storage.rewinds()) take_back_lost(name, id, fetched);
    if (!fetched.next) fetched.next = next_of(name, id);
    if (id != 0 && id == id_of(name)) opened_[name].next = fetched.next;
    callback(std::move(fetched));
  };
  core_.run_in_order(&name.stream, or_fail<FetchResult>(callback, respond), 0,
                     [=, this](auto reply, SequenceRange retained) {
                       *rewinds = core_.stream(name.stream).storage.rewinds();
                       const MemberId self = core_.membership.self();
                       const bool has_any = next_of(name, id).value_or(Time::max()) <= now;
                       if (self == MemberId{} || (!has_any && core_.state_machine.is_settled()))
                         return reply(FetchResult{});
                       const std::uint64_t fitting =
                           limit.bytes / core_.stream(name.stream).storage.average_size() + 1;
                       lease({name, id, self, wamp::random_id<FetchId>(),
                              std::min<std::uint64_t>(limit.count, fitting), now, retained},
                             limit.bytes, reply);
                     });
}

void QueueRequests::lease(const entry::Fetch& request, std::size_t bytes,
                          const Callback<FetchResult>& reply) {
  if (auto failure = core_.state_machine.admission_error()) return reply(std::move(*failure));
  // Undo a failed fetch, or its events would stay leased for as long as this node is a member.
  const Callback<FetchResult> undo = [this, request, reply](Expected<FetchResult> failed) {
    core_.state_machine.propose_without_timeout(entry::UndoFetch{request.name, request.id});
    reply(std::move(failed));
  };
  const auto hand_over = [this, request, reply](const Granted& granted, std::vector<Lease> leases) {
    std::set<Sequence> loaded;
    for (const Lease& lease : leases) loaded.insert(lease.event.sequence);
    entry::Settle rest{request.name, request.queue, request.member};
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
  core_.state_machine.propose(
      request, or_fail<ApplyResult>(undo, [=, this](const ApplyResult& result) {
        const auto& granted = std::get<Granted>(result);
        load(request.name, granted.grants, bytes,
             or_fail<std::vector<Lease>>(undo, std::bind_front(hand_over, granted)));
      }));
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
  if (settlements.empty()) return core_.responses.reserve(std::move(done))(kDone);
  const std::size_t bytes = settlements.size() * sizeof(Settlement);
  entry::Settle request{name, id_of(name), core_.membership.self(), std::move(settlements)};
  core_.commit_in_order(std::move(request), std::move(done), as_done, bytes);
}

void QueueRequests::stats(const QueueName& name, Callback<std::optional<QueueStats>> callback) {
  core_.run_in_order(
      &name.stream, std::move(callback), 0, [=, this](auto reply, SequenceRange retained) {
        core_.commit(entry::Inspect{name, retained}, reply, [=, this](const ApplyResult&) {
          const QueueState* queue = core_.state().queue(name);
          return queue != nullptr ? std::optional(queue->stats(retained)) : std::nullopt;
        });
      });
}

void QueueRequests::dead(const QueueName& name, Sequence after, BatchLimit limit,
                         Callback<std::optional<std::vector<Lease>>> callback) {
  using Dead = std::optional<std::vector<Lease>>;
  core_.run_in_order(
      &name.stream, std::move(callback), 0,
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
      &name.stream, std::move(callback), 0, [=, this](auto reply, SequenceRange retained) {
        core_.commit(entry::SettleDead{name, sequence, requeue, retained}, reply, as_bool);
      });
}

void QueueRequests::notify_observer() {
  if (!core_.state_machine.is_current()) return;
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
    const auto next = next_of(name, opened.id);
    if (next && *next < opened.next.value_or(Time::max())) {
      opened.next = next;
      if (core_.observer.queue_has_more) core_.observer.queue_has_more(name);
    }
    ++place;
  }
}

// A recreated queue starts at the first sequence, since its cursor is lost. Events that retention
// has removed count as missed.
void QueueRequests::on_log_rewound() {
  for (auto& [name, opened] : opened_) {
    opened.reopening = core_.state_machine.propose_without_timeout(
        entry::OpenQueue{name, opened.settings, SequenceRange{}});
  }
}

std::uint64_t QueueRequests::id_of(const QueueName& name) const {
  const auto found = opened_.find(name);
  return found != opened_.end() ? found->second.id : 0;
}

std::optional<Time> QueueRequests::next_of(const QueueName& name, std::uint64_t id) {
  const QueueState* queue = core_.state().queue(name, id);
  if (queue == nullptr || core_.membership.self() == MemberId{}) return std::nullopt;
  return queue->next(core_.stream(name.stream).storage.known_range(),
                     core_.state().schedules.skew());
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
