// The leader's side of provider listen. It runs the coordinator of a single router, in a realm of
// its own that is filled from the shared log alone, so any node can take over where another left
// off. It belongs to the realm's thread.
#pragma once

#include <deque>
#include <memory>

#include "cluster/listen/mail.hpp"
#include "cluster/listen/office.hpp"

namespace spillway::cluster {

class Headquarters final : private Part, private Proxy::Route, private realm::listen::Ledger {
 public:
  Headquarters(const Environment& environment, Membership& membership, Mail& mail,
               const ListenSetup& setup);

  // The setup has changed, and so may have the sessions' rights.
  void reconfigure();

 private:
  struct OpenClaim {
    Ticket ticket;
    Ownership ownership;
    Verdict verdict;
  };

  void on_added(const Fact& fact) override;
  void on_removed(const Fact& fact, Removal removal) override;
  void on_applied(Ticket ticket, Position position) override;
  void on_progress(const std::set<MemberId>& authors) override;

  void send(const Proxy& to, const FrameRef& frame) override;

  void claim(const realm::listen::Claim& claim, Verdict verdict) override;
  void release(std::string_view topic, std::string_view group, Epoch epoch, Ending why) override;
  void forget(SessionId session, ListenerId listener) override;

  // Null unless this node leads.
  Office* open_office();

  const Environment& environment_;
  Membership& membership_;
  Mail& mail_;
  const ListenSetup& setup_;
  std::uint64_t term_ = 0;  // by the log, which fences all that the office does
  std::size_t listeners_ = 0;
  std::unique_ptr<Office> office_;  // only once somebody listens, or asks
  std::deque<OpenClaim> claims_;
};

}  // namespace spillway::cluster
