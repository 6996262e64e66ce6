// What the router keeps for one resumable client, from its first login until it ends for good. The
// broker passes it the client's events. With a session, it sends them on through a Delivery.
// Without one it is parked, and queues them. Owned by the realm's thread.
//
// The subscriptions that no session has are held by a parked session: a subscriber without a
// connection, so that their ids stay the same and their topics stay wanted.
#pragma once

#include <boost/intrusive/set_hook.hpp>
#include <map>
#include <memory>
#include <vector>

#include "realm/testament.hpp"
#include "resume/delivery.hpp"
#include "resume/event_queue.hpp"
#include "resume/key.hpp"

namespace spillway::resume {

// Why a state ends. From `window` on, the client is told when it returns.
enum class Ending : std::uint8_t {
  goodbye,
  handed_over,  // to another node
  saved,        // for the next run
  window,
  max_sessions,
  max_per_authid,
  budget,  // or a limit of its slow-client policy
  closed,  // by a kill, a revoked login, a protocol violation or a failed handover
};

class State final : public realm::Resumable, private EventQueue::Owner {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual Context& context() = 0;
    // Whether this node knows which states the others have. A single router always does.
    virtual bool is_informed() const = 0;
    virtual void on_parked(State& state) = 0;
    // Calls finish(), and destroys the state.
    virtual void end(State& state, Ending why) = 0;
  };

  // What few states have, allocated on first use.
  struct Extras {
    policy::DeferredGaps gaps;                 // until the client subscribes to on_gap
    std::vector<realm::Testament> testaments;  // of scope `destroyed`, from an earlier session
    std::map<SubscriptionId, Instant> late;    // when each subscription that is late expires
    std::function<bool()> accepts_event;       // set while the state moves between nodes
  };

  State(Owner& owner, const Key& key) : owner_(owner), key_(key) {}
  ~State() override;

  const Key& id() const { return key_; }
  realm::Session* session() const { return delivery_ ? &delivery_->session() : nullptr; }
  realm::Session* parked() const { return parked_; }
  EventQueue* queue() const { return queue_.get(); }
  EventQueue& ensure_queue();
  Extras& extras();
  const std::vector<realm::Testament>& testaments() const;
  policy::DeferredGaps::Gaps take_deferred_gaps();
  void accept_all_events() {
    if (extras_) extras_->accepts_event = nullptr;
  }
  policy::BacklogReport report() const override;
  // Roughly the memory that ending a parked state would free.
  std::uint64_t weight() const { return charge_ + report().queued_bytes; }

  // Binds a session that has been welcomed. Call start() once the realm has announced it.
  void attach(realm::Session& session, std::optional<PublicationId> after, bool is_new);
  void start();

  // Parks the state under a new parked session that is like `model`, and has these subscriptions.
  void park(const realm::Session& model,
            const std::vector<std::pair<wamp::Match, std::string>>& subscriptions);
  void remove_parked_session();
  // Returns the gap to report, unless the subscription was only for gap notices.
  std::optional<policy::Gap> drop_parked_subscription(SubscriptionId id, std::string_view reason);

  // Lets another reader than a session have the queue.
  void set_reader(QueueReader* reader);
  void drain();

  // Releases the subscriptions, and publishes the testaments unless the state lives on elsewhere.
  void finish(Ending why);

  void push(policy::Gap gap) override { ensure_queue().newest().push(std::move(gap)); }
  void keep_testaments(std::vector<realm::Testament> testaments) override;

  // The client may have had newer events from another node, so these would come out of order.
  bool is_stale = false;
  LastConfirmed last_confirmed;
  std::uint64_t dropped = 0;  // by queues that are gone
  Instant parked_at;
  using Hook = boost::intrusive::set_member_hook<boost::intrusive::optimize_size<true>>;
  Hook by_age, by_authid;  // linked while it has no session

 private:
  std::string_view key() const override { return key_.view(); }
  void push(const FrameRef& event) override;
  void flush() override {
    if (delivery_) delivery_->window().flush();
  }
  void set_policy(const SlowClientPolicy& policy) override;
  void on_subscribed(const realm::Subscription& subscription) override;
  void on_confirmed(std::uint64_t checkpoint) override;
  void on_backlog() override { delivery_->on_backlog(); }
  // The parked session chooses events for the earlier login.
  void on_login_changed() override { delivery_->drop_all_late("changed"); }
  void on_end(realm::Session& session, realm::SessionEnd how) override;
  void forget_testaments() override;

  void on_flushed() override { drain(); }
  void on_evicted(policy::LimitKind reason) override;
  void on_set_aside_evicted(SubscriptionId subscription) override;
  void on_slow(policy::LimitKind limit, const policy::BacklogReport& report) override;
  void on_recovered(std::uint64_t lost) override;
  void on_congestion_ended() override;

  // The session, or else the parked one.
  realm::Session& holder() const { return delivery_ ? delivery_->session() : *parked_; }
  void enqueue(const FrameRef& event);
  void adopt_backlog(realm::Session& session, std::optional<PublicationId> after);
  void discard_queue();
  // Drops a parked subscription while there is no session to tell.
  void defer_drop(SubscriptionId id, std::string_view reason);
  void replicate(realm::Session& session, std::span<const realm::Testament> testaments);
  void set_charge(std::uint64_t bytes);

  Owner& owner_;
  const Key key_;
  realm::Session* parked_ = nullptr;
  std::shared_ptr<Delivery> delivery_;
  QueueReader* reader_ = nullptr;
  std::unique_ptr<Extras> extras_;
  std::uint64_t charge_ = 0;  // to the memory account, for the parked session
  std::unique_ptr<EventQueue> queue_;
};

}  // namespace spillway::resume
