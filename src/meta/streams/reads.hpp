// spillway.stream.read, and the calls of it that wait for a sequence. It belongs to the realm's
// thread.
#pragma once

#include <map>
#include <memory>

#include "meta/streams/context.hpp"
#include "meta/streams/scan.hpp"

namespace spillway::meta::streams {

class Reads : public realm::Observer {
 public:
  explicit Reads(Context& context);

  void on_growth(const std::string& stream, Sequence last);

 private:
  struct Read {
    Scan scan;
    Reply reply;
    std::optional<PublicationId> from;
    Sequence min_sequence;
  };
  struct Waiter {
    Read read;
    std::unique_ptr<Timer> deadline;
  };
  using Waiters = std::multimap<std::pair<std::string, Sequence>, Waiter>;

  void read(const ProcedureCall& call);
  void wait(const Read& read, Sequence last, Milliseconds patience);
  Read stop_waiting(Waiters::iterator waiter);
  void answer(Read read);
  void on_leave(Session& session) override;

  Context& context_;
  Waiters waiters_;
  std::map<SessionId, std::size_t> waiting_;
};

}  // namespace spillway::meta::streams
