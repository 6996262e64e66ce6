#include "cluster/store/hub.hpp"

#include "cluster/names.hpp"

namespace spillway::cluster::jetstore {

void OpenStream::ask_held(const Answer<Span>& answer) {
  appender.after_appends(
      or_fail<std::monostate>(answer, [this, answer](std::monostate) { site.ask_held(answer); }));
}

Hub::Hub(const StoreContext& context, std::function<void()> on_change)
    : bus(context.bus),
      timers(context.timers),
      standing(context.standing),
      answers(timers),
      ledger(bus, timers, context.open_log, std::move(on_change)),
      around_{bus, timers, ledger, prefix_of(context.settings, context.realm),
              context.settings.replicas},
      turns_(timers) {}

OpenStream& Hub::stream(const std::string& name) {
  if (const auto found = streams.find(name); found != streams.end()) return found->second;
  // Behind the answers that may tell of an earlier last sequence.
  const auto on_growth = [this, name](Sequence last) {
    answers.then([this, name, last] {
      if (watcher) watcher(name, last);
    });
  };
  const auto on_damage = [this, name](const Failure& damage) {
    if (news.stream_damaged) news.stream_damaged(name, damage);
  };
  return streams.try_emplace(name, around_, name, on_growth, on_damage).first->second;
}

std::uint64_t Hub::term() const {
  const std::uint64_t term = standing.term();
  return standing.self() != MemberId{} && state().schedules.admits(term) ? term : 0;
}

}  // namespace spillway::cluster::jetstore
