#include "cluster/store/store_core.hpp"

#include "cluster/names.hpp"

namespace spillway::cluster::jetstore {

void OpenStream::query_retained(const Callback<SequenceRange>& callback) {
  appender.after_appends(or_fail(callback, [this, callback] { storage.query_retained(callback); }));
}

StoreCore::StoreCore(const StoreContext& context, std::function<void()> on_change)
    : bus(context.bus),
      timers(context.timers),
      membership(context.membership),
      responses(timers),
      state_machine(bus, timers, context.open_log, std::move(on_change)),
      reserve(bus, timers, state_machine, prefix_of(context.settings, context.realm),
              context.settings.replicas),
      deps_{bus,
            timers,
            state_machine,
            reserve,
            prefix_of(context.settings, context.realm),
            context.settings.replicas,
            context.settings.nats_streams,
            context.index_shape},
      turns_(timers) {}

OpenStream& StoreCore::stream(const std::string& name) {
  if (const auto found = streams.find(name); found != streams.end()) return found->second;
  const auto on_growth = [this, name](Sequence last) {
    OpenStream& open = streams.at(name);
    open.index_builder.on_growth();
    const JetStreamStream& storage = open.storage;
    // This node's appends are answered before the watcher hears of them.
    responses.then(lane_of_appends(name), [this, &storage, last, rewinds = storage.rewinds()] {
      if (watcher && rewinds == storage.rewinds()) watcher(storage.name(), last);
    });
  };
  const auto on_rewind = [this, name](Sequence kept) {
    if (observer.stream_rewound) observer.stream_rewound(name, kept);
  };
  const auto on_damage = [this, name](const Failure& damage) {
    if (observer.stream_damaged) observer.stream_damaged(name, damage);
  };
  const auto on_topic = [this, name](Sequence sequence, std::string_view topic) {
    streams.at(name).index.learn(sequence, topic);
  };
  return streams
      .try_emplace(name, deps_, name,
                   JetStreamStream::Observers{on_growth, on_rewind, on_damage, on_topic})
      .first->second;
}

std::uint64_t StoreCore::term() const {
  const std::uint64_t term = membership.term();
  return membership.self() != MemberId{} && state().schedules.admits(term) ? term : 0;
}

}  // namespace spillway::cluster::jetstore
