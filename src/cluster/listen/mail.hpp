// Carries WAMP messages between a provider's node and the leader, which may be the same node. A
// message never overtakes the log: its reader has applied all that its sender had proposed. It
// belongs to the realm's thread.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "cluster/link/links.hpp"
#include "wamp/decoder.hpp"

namespace spillway::cluster {

class Mail final : private Part {
 public:
  using Reader = std::function<void(SessionId, wamp::Message&)>;

  Mail(const Environment& environment, Membership& membership, Links& links);

  void read(Record kind, Reader reader);
  // The frame is in MessagePack.
  void send(MemberId to, Record kind, SessionId session, FrameRef frame);

 private:
  struct Letter {
    std::uint64_t due;  // a ticket while it waits to go, and a position once it has come
    MemberId to;
    Record kind;
    SessionId session;
    FrameRef frame;
  };

  void on_progress(const std::set<MemberId>& /*authors*/) override { sort(); }
  void on_exited() override;

  void sort();

  Membership& membership_;
  Links& links_;
  wamp::Decoder decoder_;
  std::map<Record, Reader> readers_;
  std::deque<Letter> outgoing_;
  std::deque<Letter> incoming_;
  Deferred sorter_;
};

}  // namespace spillway::cluster
