// What the parts of the store share: the log, the streams, and the order of requests and answers.
// It belongs to the realm's thread.
#pragma once

#include "cluster/store/appender.hpp"
#include "cluster/store/cluster_store.hpp"
#include "cluster/store/in_order.hpp"
#include "cluster/store/janitor.hpp"
#include "cluster/store/leader_check.hpp"

namespace spillway::cluster::jetstore {

struct OpenStream {
  OpenStream(const Site::Surroundings& around, std::string name,
             std::function<void(Sequence)> on_growth, std::function<void(const Failure&)> on_damage)
      : site(around, std::move(name), std::move(on_growth)),
        janitor(site, reader, around.ledger),
        leader_check(site, std::move(on_damage)) {}

  // What it holds once this node's earlier appends are settled.
  void ask_held(const Answer<Span>& answer);

  Site site;
  Appender appender{site};
  Reader reader{site};
  Janitor janitor;
  LeaderCheck leader_check;
};

class Hub {
 public:
  Hub(const StoreContext& context, std::function<void()> on_change);

  OpenStream& stream(const std::string& name);

  // Takes a place among the answers. `act` gets it after those of earlier requests have got theirs,
  // along with what the stream holds, where one is named.
  template <class T, class Act>
  void in_turn(const std::string* name, Answer<T> answer, std::size_t bytes, Act act) {
    const Answer<T> reply = answers.reserve(std::move(answer), bytes);
    Answer<Span> turn = turns_.reserve(or_fail<Span>(
        reply, [reply, act = std::move(act)](Span held) mutable { act(reply, held); }));
    if (name != nullptr) return stream(*name).ask_held(turn);
    ledger.when_open(or_fail<std::monostate>(turn, [turn](std::monostate) { turn(Span{}); }));
  }

  // Proposes the entry, and answers with what `result_of` makes of the verdict.
  template <class T, class ResultOf>
  void decide(const Entry& entry, const Answer<T>& reply, ResultOf result_of) {
    ledger.propose(entry, or_fail<Verdict>(reply, [reply, result_of](Verdict verdict) {
                     reply(result_of(verdict));
                   }));
  }

  const SharedState& state() const { return ledger.state(); }
  // Zero unless this node leads, and the log has not heard from a later leader.
  std::uint64_t term() const;

  Bus& bus;
  Timers& timers;
  Standing& standing;
  store::streams::Store::Watcher watcher;
  store::streams::Store::News news;
  InOrder answers;
  Ledger ledger;
  std::map<std::string, OpenStream> streams;

 private:
  Site::Surroundings around_;
  InOrder turns_;
};

inline std::monostate nothing_of(const Verdict& /*verdict*/) { return kDone; }
inline bool truth_of(const Verdict& verdict) { return std::get<bool>(verdict); }

}  // namespace spillway::cluster::jetstore
