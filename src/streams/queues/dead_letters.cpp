#include "streams/queues/dead_letters.hpp"

#include "streams/corrupt_events.hpp"
#include "streams/render.hpp"

namespace spillway::streams {
namespace {

// A corrupt event is listed without its contents, so that it can be requeued or discarded.
bool add_dead(EventList& list, const store::QueueName& name, const store::Lease& dead) {
  const Event& event = dead.event;
  Value fields =
      event.is_corrupt
          ? Value{{"stream", name.stream}, {"sequence", event.sequence}, {"corrupt", true}}
          : fields_of(name.stream, event);
  fields["queue"] = name.queue;
  fields["attempt"] = dead.attempt;
  return list.add(fields, event);
}

}  // namespace

void send_dead(Context& context, const store::QueueName& name, Sequence after, std::size_t limit,
               SessionId reader, Reply reply) {
  using Dead = std::optional<std::vector<store::Lease>>;
  context.store.dead(
      name, after, {limit}, context.on_read<Dead>(reader, reply, [=, &context](Dead& dead) {
        const Session* session = context.realm.find(reader);
        if (session == nullptr) return;
        if (!dead) return reply.refuse(no_such_queue(name));
        const Sequence last = dead->empty() ? 0 : dead->back().event.sequence;
        std::erase_if(*dead, [&](const store::Lease& one) {
          return !one.event.is_corrupt && !context.visibility.allows(*session, one.event);
        });
        if (dead->empty() && last != 0) return send_dead(context, name, last, limit, reader, reply);

        CorruptEvents corrupt;
        for (const store::Lease& one : *dead) {
          if (one.event.is_corrupt) corrupt.add(name.stream, one.event.sequence);
        }
        corrupt.report(context);
        render_list(
            context, *session, reply,
            [name, leases = std::move(*dead), next = std::size_t{0}](EventList& list) mutable {
              return next < leases.size() && add_dead(list, name, leases[next++]);
            },
            [reply](Serializer serializer, const std::string& list) {
              reply.result_with({serializer, list_of(serializer, {list})});
            });
      }));
}

}  // namespace spillway::streams
