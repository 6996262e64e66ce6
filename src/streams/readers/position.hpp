// The position in a stream that a reader resumes from, and its validation. Called on the realm's
// thread.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "streams/context.hpp"

namespace spillway::streams {

struct Position {
  Sequence after = 0;
  // The id of the event at `after`, which detects a stream that was restored from an older copy. An
  // id for the whole stream could not, because the copy would keep it.
  std::optional<PublicationId> publication;
};

// Reads `after` and `after_publication`. Sends ERROR and returns nullopt if the arguments conflict.
std::optional<Position> position_in(const ProcedureCall& call);

// A position that the stream has.
struct Start {
  Sequence after = 0;
  SequenceRange retained;
};
// Gets nullopt if ERROR has been sent.
using OnStart = std::function<void(std::optional<Start>)>;

// These two query the store, as one of the session's reads.
void check_position(Context& context, const std::string& stream, const Position& position,
                    SessionId reader, Reply reply, OnStart then);
// Finds the position just before a publication. For a reader with a filter, a publication on a
// topic that it may not see does not exist.
void find_publication(Context& context, const Selection& events, PublicationId publication,
                      SessionId reader, Reply reply, OnStart then);

// These send the errors for a position that the stream has not reached, or has lost. `last` is the
// stream's last sequence.
void refuse_behind(const Reply& reply, const std::string& stream, Sequence after, Sequence last);
void refuse_rewound(const Reply& reply, const std::string& stream, Sequence after, Sequence last);

}  // namespace spillway::streams
