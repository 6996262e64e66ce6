// This node's links, one to each other member, and the way from their records to the node's parts.
// It belongs to the realm's thread.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "cluster/link/link.hpp"
#include "cluster/membership.hpp"

namespace spillway::cluster {

class Links final : private Part, private Link::Handler {
 public:
  enum class Break : std::uint8_t {
    incoming,  // some of what the other node sent will never arrive
    outgoing,  // the same the other way, or it has left
    silence,   // nothing is lost yet, but nothing arrives
  };

  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void on_link_opened(Link& /*link*/) {}
    virtual void on_link_broken(Link& /*link*/, Break /*how*/) {}
    virtual void on_link_health(Link& /*link*/) {}
    virtual void on_link_closed(MemberId /*member*/) {}
    // After each packet, and after each run of records in one.
    virtual void on_link_heard() {}
    virtual void on_link_drained() {}
  };

  using RecordHandler = std::function<void(Link&, wire::Reader&)>;

  Links(const Environment& environment, Membership& membership);

  void add_observer(Observer& observer) { observers_.push_back(&observer); }
  void handle(Record kind, RecordHandler handler) {
    handlers_.at(static_cast<std::size_t>(kind)) = std::move(handler);
  }

  // Null for this node itself, and for one that is gone.
  Link* find(MemberId member);
  const std::map<MemberId, std::unique_ptr<Link>>& all() const { return links_; }

 private:
  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;
  void on_entered() override;
  void on_exited() override;
  void on_progress(const std::set<MemberId>& authors) override;

  void on_record(Link& link, Record kind, wire::Reader& fields) override;
  void on_drained(Link& link) override;
  void on_health(Link& link) override;
  void on_overflow(Link& link) override { report(link, Break::outgoing); }

  void on_packet(std::string_view bytes);
  void beat();
  void report(Link& link, Break how);
  void announce(const std::string& node, std::string_view state);
  std::string subject_of(MemberId member) const;

  const Environment& environment_;
  Membership& membership_;
  std::vector<Observer*> observers_;
  std::array<RecordHandler, kRecordKinds> handlers_;
  std::map<MemberId, std::unique_ptr<Link>> links_;
  std::unique_ptr<Bus::Subscription> inbox_;
  Timer beat_;
};

}  // namespace spillway::cluster
