#include "streams/readers/position.hpp"

#include "base/log.hpp"

namespace spillway::streams {

using store::Page;

std::optional<Position> position_in(const ProcedureCall& call) {
  const Position position{call.get<Sequence>("after", 0),
                          call.find<PublicationId>("after_publication")};
  if (!call.check_not_both("after", "from_publication") ||
      !call.check(!position.publication || position.after > 0,
                  "after_publication needs after, the sequence of the same event")) {
    return std::nullopt;
  }
  return position;
}

void check_position(Context& context, const std::string& stream, const Position& position,
                    const ProcedureCall& call, std::function<void(SequenceRange)> then) {
  const Reply reply = call.reply;
  store::Query query;
  if (position.publication) query = {{position.after, position.after}, {1}};
  auto check = [stream, position, reply, then = std::move(then)](const Page& page) {
    const Sequence last = page.retained.last;
    if (position.after > last) {
      return reply.refuse(
          {kBehind, fmt::format("after is {}, but stream {} ends at sequence {}: it may have been "
                                "restored from an older copy",
                                position.after, quote(stream), last)},
          {{"current_sequence", last}});
    }
    if (!page.events.empty() && page.events.front().publication != position.publication) {
      return refuse_rewound(reply, stream, position.after, last);
    }
    then(page.retained);
  };
  context.store.read(stream, query, context.on_read<Page>(call.caller.id, reply, std::move(check)));
}

void refuse_rewound(const Reply& reply, const std::string& stream, Sequence after, Sequence last) {
  reply.refuse({kRewound, fmt::format("stream {} has gone back, and has lost the event that had "
                                      "sequence {}. It ends at sequence {}",
                                      quote(stream), after, last)},
               {{"current_sequence", last}});
}

}  // namespace spillway::streams
