// Keeps a session's messages back until every other node knows of the change that one of them
// reports, such as a SUBSCRIBED. The session's requests are not held, so their waits overlap. It
// belongs to the realm's thread.
#pragma once

#include <chrono>
#include <deque>
#include <unordered_map>
#include <vector>

#include "cluster/sessions/gaps.hpp"

namespace spillway::cluster {

inline constexpr std::chrono::milliseconds kLongestHold{250};

class Holdback final : private realm::Observer, private Links::Observer, private Part {
 public:
  Holdback(const Environment& environment, Membership& membership, Links& links, Gaps& gaps);

  // From the session's next message on.
  void hold(realm::Session& session, Duration longest = kLongestHold);
  // Proposes the change that the latest hold is for. Where that is a subscription and a node has
  // missed it, the subscriber gets a gap notice.
  void propose(realm::Session& session, Entry entry, SubscriptionId subscription = {});

 private:
  // Takes the place of the session's peer while it has a hold.
  class Outlet final : public SilentPeer {
   public:
    Outlet(Holdback& holdback, realm::Session& session) : holdback_(holdback), session_(session) {}

    realm::Session& session() const { return session_; }
    void send(const FrameRef& frame) override {
      holdback_.at(holds.back()).frames.push_back(frame);
    }
    void close(policy::Farewell farewell) override;

    std::deque<std::uint64_t> holds;

   private:
    Holdback& holdback_;
    realm::Session& session_;
  };

  struct Hold {
    SessionId session{};
    Instant deadline;
    Ticket ticket = 0;      // zero where nothing has changed after all
    Position position = 0;  // of that entry, once it is known
    SubscriptionId subscription{};
    std::vector<FrameRef> frames;
  };

  void on_leave(realm::Session& session) override { remove_outlet(session); }
  void on_link_heard() override { review(); }
  void on_applied(Ticket ticket, Position position) override;
  void on_progress(const std::set<MemberId>& /*authors*/) override { review(); }

  Hold& at(std::uint64_t number) { return holds_.at(number - first_number_); }
  void review();
  void release_first(bool missed);
  void remove_outlet(realm::Session& session);
  void tell_of_gap(realm::Session& session, SubscriptionId subscription);

  const Environment& environment_;
  Membership& membership_;
  Links& links_;
  Gaps& gaps_;
  std::unordered_map<SessionId, Outlet> outlets_;
  std::deque<Hold> holds_;  // of all sessions, numbered in the order of their entries
  std::uint64_t first_number_ = 0;
  std::uint64_t next_unplaced_ = 0;  // the first hold whose entry may yet be applied
  Deferred reviewer_;
  Timer deadline_;
};

}  // namespace spillway::cluster
