#include "realm/pubsub/retained_replays.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "realm/pubsub/broker.hpp"

namespace spillway::realm {

class RetainedReplays::Replay final : public policy::Producer,
                                      public std::enable_shared_from_this<Replay> {
 public:
  Replay(RetainedReplays& owner, Session& session, const Subscription& replayed)
      : subscription(replayed),
        scan(owner.events_.begin_scan(session, replayed.match, replayed.pattern)),
        owner_(owner),
        session_(session),
        patience_(owner.timers_, [this] { on_patience_over(); }),
        recheck_(owner.timers_, [this] { await_room(); }) {}

  // Sends one portion.
  SessionTasks::Task task() {
    return [weak = weak_from_this()](WorkUnits& budget) {
      const auto replay = weak.lock();
      return replay && replay->step(budget);
    };
  }

  const Subscription& subscription;
  RetainedEvents::Scan scan;

 private:
  static constexpr std::size_t kBytesPerWorkUnit = 1024;
  static constexpr std::size_t kTopicsPerWorkUnit = 8;
  static constexpr Duration kFirstRecheck = std::chrono::milliseconds(1);

  bool step(WorkUnits& budget) {
    std::size_t topics = 0;
    const bool has_more = owner_.events_.advance(scan, [&](const Publication* event) {
      if (++topics % kTopicsPerWorkUnit == 0) --budget;
      if (event != nullptr) {
        const std::size_t bytes = event->topic.size() + event->payload.size();
        portion_ += bytes;
        session_.response_bytes += bytes;
        budget -= 1 + static_cast<WorkUnits>(bytes / kBytesPerWorkUnit);
        send(*event);
      }
      return budget > 0 && portion_ < kPortionBytes;
    });
    if (has_more && portion_ < kPortionBytes) return true;
    if (has_more) {
      is_waiting_ = true;
      recheck_after_ = kFirstRecheck;
      if (!is_hurried_) patience_.start(kPatience);
      await_room();
    } else {
      owner_.end(session_.id);
    }
    return false;
  }

  void send(const Publication& event) {
    const Serializer serializer = session_.serializer;
    const RetainedFrames::Key key{event.id, serializer, subscription.match != wamp::Match::exact};
    const bool is_large = event.payload.size() >= RetainedFrames::kMinSize;
    wamp::EventEncoder encoder(event.details, event.payload);
    if (const FrameRef base = is_large ? owner_.frames_.find(key) : nullptr) {
      encoder.set_base(serializer, base->label(), base);
    }
    owner_.deliver_(encoder, event, subscription, std::array{&session_});
    if (is_large) owner_.frames_.add(key, encoder.base(serializer));
  }

  void await_room() {
    if (!is_hurried_) return session_.peer.await_low_watermark(weak_from_this());
    // The report comes after any on_congested() that the last portion has caused.
    session_.peer.report_backlog(
        [weak = weak_from_this()](const policy::BacklogReport& /*report*/) {
          if (const auto replay = weak.lock()) replay->on_low_watermark();
        });
  }

  void on_low_watermark() override {
    if (!is_waiting_) return;
    if (has_events_before_outbox()) {
      recheck_.start(recheck_after_);
      recheck_after_ = std::min(2 * recheck_after_, kPatience);
      return;
    }
    is_waiting_ = false;
    portion_ = 0;
    patience_.cancel();
    recheck_.cancel();
    owner_.tasks_.start_later(task());
  }

  // The places where the last portion may still wait in memory, and which do not call back.
  bool has_events_before_outbox() const {
    if (session_.congested || session_.send_target != &session_.peer) return true;
    if (session_.resumable == nullptr) return false;
    const policy::BacklogReport queue = session_.resumable->report();
    return queue.queued_bytes - (is_hurried_ ? queue.spilled_bytes : 0) > kPortionBytes;
  }

  void on_patience_over() {
    if (session_.deferred.empty()) return patience_.start(kPatience);
    is_hurried_ = true;
    await_room();
  }

  RetainedReplays& owner_;
  Session& session_;
  Timer patience_;
  Timer recheck_;
  Duration recheck_after_{};
  std::size_t portion_ = 0;
  bool is_waiting_ = false;
  bool is_hurried_ = false;
};

RetainedReplays::RetainedReplays(RetainedEvents& events, SessionTasks& tasks, Timers& timers,
                                 Deliver deliver)
    : events_(events), tasks_(tasks), timers_(timers), deliver_(std::move(deliver)) {
  events.before_keep = [this](std::string_view topic) { before_event(topic); };
}

void RetainedReplays::start(Session& session, const Subscription& subscription) {
  SessionTasks::hold(session);
  const auto& replay = replays_[session.id] =
      std::make_shared<Replay>(*this, session, subscription);
  tasks_.start(replay->task());
}

void RetainedReplays::cancel(const Session& session, const Subscription& subscription) {
  const auto found = replays_.find(session.id);
  if (found != replays_.end() && &found->second->subscription == &subscription) end(session.id);
}

[[gnu::noinline]] void RetainedReplays::catch_up(std::string_view topic) {
  const auto scans = [this] {
    std::vector<const RetainedEvents::Scan*> all;
    all.reserve(replays_.size());
    for (const auto& [id, replay] : replays_) all.push_back(&replay->scan);
    return all;
  };
  // Grouped, so that all recipients of an event share its payload. The encoder needs the exact
  // subscription first.
  struct Group {
    Publication event;
    std::map<std::pair<bool, const Subscription*>, std::vector<Session*>> recipients;
  };
  std::map<PublicationId, Group> groups;
  events_.catch_up(topic, scans, [&](const RetainedEvents::Scan& scan, const Publication& event) {
    const std::pair key(scan.match != wamp::Match::exact,
                        &replays_.at(scan.session.id)->subscription);
    groups.try_emplace(event.id, Group{event})
        .first->second.recipients[key]
        .push_back(&scan.session);
  });
  for (const auto& [id, group] : groups) {
    wamp::EventEncoder encoder(group.event.details, group.event.payload);
    for (const auto& [key, sessions] : group.recipients) {
      deliver_(encoder, group.event, *key.second, sessions);
    }
  }
}

void RetainedReplays::end(SessionId id) {
  replays_.erase(id);
  tasks_.release(id);
}

}  // namespace spillway::realm
