// The procedure spillway.stream.read, including calls that wait for a sequence. Owned by the
// realm's thread.
#pragma once

#include <map>
#include <memory>

#include "streams/context.hpp"
#include "streams/readers/scan.hpp"

namespace spillway::streams {

class ReadApi : public realm::Observer {
 public:
  explicit ReadApi(Context& context);

  void on_growth(const std::string& stream, Sequence last);
  void on_rewind(const std::string& stream, Sequence kept);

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
  void wait(const Read& read, Sequence last, Milliseconds timeout);
  Read stop_waiting(Waiters::iterator waiter);
  void serve(Read read);
  void on_leave(Session& session) override;

  Context& context_;
  Waiters waiters_;
  std::map<SessionId, std::size_t> waiting_;
};

}  // namespace spillway::streams
