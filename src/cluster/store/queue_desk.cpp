#include "cluster/store/queue_desk.hpp"

#include <algorithm>

#include "wamp/random_id.hpp"

namespace spillway::cluster::jetstore {

void QueueDesk::open(const QueueName& name, QueueSettings settings,
                     const Answer<std::optional<QueueSettings>>& answer) {
  using Made = std::optional<std::pair<std::uint64_t, QueueSettings>>;
  // The end of an earlier queue of its name is told first, and its own end afterwards.
  const auto tell = [this, name, answer](const Made& made) {
    tell_news();
    if (!made) return answer(std::optional<QueueSettings>());
    opened_[name].id = made->first;
    answer(std::optional(made->second));
    tell_news();
  };
  hub_.in_turn(&name.stream, or_fail<Made>(answer, tell), 0, [=, this](auto reply, Span held) {
    hub_.decide(entry::OpenQueue{name, settings, held}, reply, [this, name](const Verdict&) {
      const QueueState* queue = hub_.state().queue(name);
      return queue != nullptr ? Made({queue->id(), queue->settings()}) : std::nullopt;
    });
  });
}

void QueueDesk::list(const std::string& stream, const Answer<std::vector<std::string>>& answer) {
  const auto tell = [this, stream, answer](std::monostate) {
    std::vector<std::string> names;
    const auto& queues = hub_.state().queues;
    for (auto queue = queues.lower_bound({stream, ""});
         queue != queues.end() && queue->first.stream == stream; ++queue) {
      names.push_back(queue->first.queue);
    }
    answer(std::move(names));
  };
  hub_.ledger.when_open(hub_.answers.reserve(or_fail<std::monostate>(answer, tell)));
}

void QueueDesk::remove(const QueueName& name, const Answer<bool>& answer) {
  const auto tell = [this, answer](bool existed) {
    tell_news();
    answer(existed);
  };
  hub_.in_turn(nullptr, or_fail<bool>(answer, tell), 0, [=, this](auto reply, Span) {
    hub_.decide(entry::DeleteQueue{name}, reply, truth_of);
  });
}

void QueueDesk::fetch(const QueueName& name, Portion most, Time now,
                      const Answer<Fetched>& answer) {
  const std::uint64_t id = id_of(name);
  // As late as can be, so that no news is overtaken by an older answer.
  const auto tell = [this, name, id, answer](Fetched fetched) {
    if (!fetched.next) fetched.next = next_of(name, id);
    if (id != 0 && id == id_of(name)) opened_[name].next = fetched.next;
    answer(std::move(fetched));
  };
  hub_.in_turn(&name.stream, or_fail<Fetched>(answer, tell), 0, [=, this](auto reply, Span held) {
    const MemberId self = hub_.standing.self();
    const bool has_any = next_of(name, id).value_or(Time::max()) <= now;
    if (self == MemberId{} || (!has_any && hub_.ledger.is_settled())) return reply(Fetched{});
    const std::uint64_t fitting = most.bytes / hub_.stream(name.stream).site.average_size() + 1;
    lease({name, id, self, wamp::random_id<FetchId>(), std::min<std::uint64_t>(most.count, fitting),
           now, held},
          most.bytes, reply);
  });
}

void QueueDesk::lease(const entry::Fetch& request, std::size_t bytes,
                      const Answer<Fetched>& reply) {
  if (auto failure = hub_.ledger.refusal()) return reply(std::move(*failure));
  // What nobody here knows to hold would stay leased for as long as this node lives.
  const Answer<Fetched> undo = [this, request, reply](Expected<Fetched> failed) {
    hub_.ledger.insist(entry::UndoFetch{request.name, request.id});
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
    Fetched fetched{std::move(leases), granted.missed};
    if (!rest.settlements.empty()) {
      hub_.ledger.insist(rest);
      fetched.next = Time{};  // the state does not show yet that they are back
    }
    reply(std::move(fetched));
  };
  hub_.ledger.propose(request, or_fail<Verdict>(undo, [=, this](const Verdict& verdict) {
                        const auto& granted = std::get<Granted>(verdict);
                        load(
                            request.name, granted.grants, bytes,
                            or_fail<std::vector<Lease>>(undo, std::bind_front(hand_over, granted)));
                      }));
}

void QueueDesk::settle(const QueueName& name, std::vector<Settlement> settlements, Done done) {
  // A lease lasts until its holder ends it, or is gone.
  std::erase_if(settlements,
                [](const Settlement& one) { return one.kind == Settlement::Kind::touch; });
  if (settlements.empty()) return hub_.answers.reserve(std::move(done))(kDone);
  const std::size_t bytes = settlements.size() * sizeof(Settlement);
  entry::Settle request{name, id_of(name), hub_.standing.self(), std::move(settlements)};
  hub_.in_turn(nullptr, std::move(done), bytes,
               [this, request = std::move(request)](auto reply, Span) {
                 hub_.decide(request, reply, nothing_of);
               });
}

void QueueDesk::stats(const QueueName& name, Answer<std::optional<QueueStats>> answer) {
  hub_.in_turn(&name.stream, std::move(answer), 0, [=, this](auto reply, Span held) {
    hub_.decide(entry::Inspect{name, held}, reply, [=, this](const Verdict&) {
      const QueueState* queue = hub_.state().queue(name);
      return queue != nullptr ? std::optional(queue->stats(held)) : std::nullopt;
    });
  });
}

void QueueDesk::dead(const QueueName& name, Sequence after, Portion most,
                     Answer<std::optional<std::vector<Lease>>> answer) {
  using Dead = std::optional<std::vector<Lease>>;
  hub_.in_turn(&name.stream, std::move(answer), 0, [=, this](const Answer<Dead>& reply, Span held) {
    const auto list = [=, this](const Verdict&) {
      const QueueState* queue = hub_.state().queue(name);
      if (queue == nullptr) return reply(Dead());
      load(name, queue->dead(after, most.count), most.bytes,
           or_fail<std::vector<Lease>>(
               reply, [reply](std::vector<Lease> leases) { reply(Dead(std::move(leases))); }));
    };
    hub_.ledger.propose(entry::Inspect{name, held}, or_fail<Verdict>(reply, list));
  });
}

void QueueDesk::settle_dead(const QueueName& name, Sequence sequence, bool requeue,
                            Answer<bool> answer) {
  hub_.in_turn(&name.stream, std::move(answer), 0, [=, this](auto reply, Span held) {
    hub_.decide(entry::SettleDead{name, sequence, requeue, held}, reply, truth_of);
  });
}

void QueueDesk::tell_news() {
  if (!hub_.ledger.is_current()) return;
  for (auto place = opened_.begin(); place != opened_.end();) {
    const QueueName name = place->first;
    Opened& opened = place->second;
    if (hub_.state().queue(name, opened.id) == nullptr) {
      place = opened_.erase(place);
      if (hub_.news.queue_deleted) hub_.news.queue_deleted(name);
      continue;
    }
    const auto next = next_of(name, opened.id);
    if (next && *next < opened.next.value_or(Time::max())) {
      opened.next = next;
      if (hub_.news.queue_has_more) hub_.news.queue_has_more(name);
    }
    ++place;
  }
}

std::uint64_t QueueDesk::id_of(const QueueName& name) const {
  const auto found = opened_.find(name);
  return found != opened_.end() ? found->second.id : 0;
}

std::optional<Time> QueueDesk::next_of(const QueueName& name, std::uint64_t id) {
  const QueueState* queue = hub_.state().queue(name, id);
  if (queue == nullptr || hub_.standing.self() == MemberId{}) return std::nullopt;
  const auto next = queue->next(hub_.stream(name.stream).site.known());
  if (!next || *next == Time{}) return next;
  return *next + hub_.state().schedules.skew();
}

void QueueDesk::load(const QueueName& name, const std::vector<Grant>& grants, std::size_t bytes,
                     const Answer<std::vector<Lease>>& answer) {
  std::vector<Sequence> wanted;
  std::map<Sequence, std::uint64_t> attempts;
  for (const auto& [sequence, attempt] : grants) {
    wanted.push_back(sequence);
    attempts[sequence] = attempt;
  }
  const auto pair_up = [answer, attempts = std::move(attempts)](Page page) {
    std::vector<Lease> leases;
    for (Event& event : page.events) {
      const std::uint64_t attempt = attempts.at(event.sequence);
      leases.push_back({std::move(event), attempt});
    }
    answer(std::move(leases));
  };
  hub_.stream(name.stream).reader.load(std::move(wanted), bytes, or_fail<Page>(answer, pair_up));
}

}  // namespace spillway::cluster::jetstore
