// One realm's node: the parts that make the realm one with its namesakes on other routers. It
// belongs to the realm's thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cluster/listen/front_desk.hpp"
#include "cluster/listen/headquarters.hpp"
#include "cluster/listen/tidings.hpp"
#include "cluster/sessions/announcer.hpp"
#include "cluster/sessions/calls.hpp"
#include "cluster/sessions/events.hpp"
#include "cluster/sessions/mirror.hpp"
#include "cluster/sessions/registrar.hpp"
#include "cluster/sessions/retention.hpp"
#include "cluster/sessions/testaments.hpp"

namespace spillway::cluster {

class Node final : private realm::Federation, private realm::Observer {
 public:
  // Plugs itself into the realm, which must have no session yet, and starts to join.
  Node(Environment environment, ListenSetup listen);

  Membership& membership() { return membership_; }
  const Membership& membership() const { return membership_; }
  const Links& links() const { return links_; }
  const Events& events() const { return events_; }
  const Gaps& gaps() const { return gaps_; }
  const Holdings& holdings() const { return holdings_; }
  // For the realm's listen procedures.
  const std::shared_ptr<FrontDesk>& desk() const { return desk_; }

  void reconfigure(const realm::listen::Settings& settings, std::shared_ptr<Scheduler> scheduler);
  // As spillway.cluster.status returns it.
  Value status() const;

  // After the realm's shutdown, and the last of its sessions. It waits, for at most the lease.
  void leave();

 private:
  std::string_view node_of(const realm::Session& session) const override;
  void forward(const realm::Publication& publication) override { events_.forward(publication); }
  void retain(const realm::Publication& publication) override { retention_.retain(publication); }
  std::function<bool()> tenure_of(SessionId session, std::string_view topic) const override;
  void before_change(realm::Session& session) override {
    holdback_.hold(session, registrar_.patience_for(session));
  }
  bool relay_answer(realm::Session& callee, RequestId invocation,
                    const wamp::Message& answer) override {
    return calls_.relay_answer(callee, invocation, answer);
  }
  void add_testament(realm::Session& session, const realm::Testament& testament) override {
    testaments_.add(session, testament);
  }
  void flush_testaments(realm::Session& session, realm::Testament::Scope scope) override {
    testaments_.flush(session, scope);
  }

  // Once the sessions have ended, and the streams have written down what this leader has fired.
  void on_shutdown() override { resign_.request(); }

  Environment environment_;
  ListenSetup listen_;
  // Parts hear of each change in this order.
  Membership membership_{environment_};
  Links links_{environment_, membership_};
  Mirror mirror_{environment_, membership_, links_};
  Calls calls_{environment_, links_, mirror_.proxies()};
  Gaps gaps_{environment_, membership_, links_};
  Holdback holdback_{environment_, membership_, links_, gaps_};
  Announcer announcer_{environment_, membership_, holdback_};
  Registrar registrar_{environment_, membership_};
  Testaments testaments_{environment_, membership_, holdback_};
  Retention retention_{environment_, membership_, holdback_};
  EpochFilter filter_{environment_, membership_, links_};
  Mail mail_{environment_, membership_, links_};
  FenceTally tally_{environment_, membership_, mail_};
  Holdings holdings_{environment_, membership_, filter_, tally_};
  Events events_{environment_, {membership_, links_, gaps_, holdings_, filter_}};
  std::shared_ptr<FrontDesk> desk_ = std::make_shared<FrontDesk>(
      environment_,
      FrontDesk::Parts{membership_, links_, mail_, holdback_, holdings_, listen_.settings});
  Tidings tidings_{environment_, membership_};
  Headquarters headquarters_{environment_, membership_, mail_, listen_};
  Deferred resign_{environment_, [this] { membership_.resign(); }};
};

}  // namespace spillway::cluster
