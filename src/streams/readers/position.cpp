#include "streams/readers/position.hpp"

#include "base/log.hpp"

namespace spillway::streams {

using store::LocateResult;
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
                    SessionId reader, Reply reply, OnStart then) {
  store::Query query;
  if (position.publication) query = {{position.after, position.after}, {1}};
  auto check = [=, &context, then = std::move(then)](const Expected<Page>& page) {
    if (!page) {
      reply.refuse(context.report(page.error()));
    } else if (position.after > page->retained.last) {
      refuse_behind(reply, stream, position.after, page->retained.last);
    } else if (!page->events.empty() && !page->events.front().is_corrupt &&
               page->events.front().publication != position.publication) {
      refuse_rewound(reply, stream, position.after, page->retained.last);
    } else {
      return then(Start{position.after, page->retained});
    }
    then(std::nullopt);
  };
  context.store.read(stream, query, context.as_read<Page>(reader, std::move(check)));
}

void find_publication(Context& context, const Selection& events, PublicationId publication,
                      SessionId reader, Reply reply, OnStart then) {
  const auto fail = [reply, then](const WampError& refusal) {
    reply.refuse(refusal);
    then(std::nullopt);
  };
  const auto check_topic = [=, &context](const Expected<Page>& page) {
    if (!page) return fail(context.report(page.error()));
    const Session* session = context.realm.find(reader);
    const Event* event = page->events.empty() ? nullptr : &page->events.front();
    if (session == nullptr || event == nullptr ||
        (!event->is_corrupt && !session->may(Action::subscribe, event->topic))) {
      return fail(no_such_publication(publication));
    }
    then(Start{event->sequence - 1, page->retained});
  };
  const auto on_located = [=, &context, then = std::move(then)](const Expected<LocateResult>& at) {
    if (!at) return fail(context.report(at.error()));
    if (!at->sequence) return fail(no_such_publication(publication));
    if (!events.filter) return then(Start{*at->sequence - 1, at->retained});
    context.store.read(events.stream.name, {{*at->sequence, *at->sequence}, {1}},
                       context.as_read<Page>(reader, check_topic));
  };
  context.store.locate(events.stream.name, publication,
                       context.as_read<LocateResult>(reader, on_located));
}

void refuse_behind(const Reply& reply, const std::string& stream, Sequence after, Sequence last) {
  reply.refuse({kBehind, fmt::format("after is {}, but stream {} ends at sequence {}: it may have "
                                     "been restored from an older copy",
                                     after, quote(stream), last)},
               {{"current_sequence", last}});
}

void refuse_rewound(const Reply& reply, const std::string& stream, Sequence after, Sequence last) {
  reply.refuse({kRewound, fmt::format("stream {} has gone back, and has lost the event that had "
                                      "sequence {}. It ends at sequence {}",
                                      quote(stream), after, last)},
               {{"current_sequence", last}});
}

}  // namespace spillway::streams
