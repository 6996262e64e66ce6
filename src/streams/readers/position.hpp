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

// Queries the store. Sends ERROR if the stream does not have that position, and otherwise calls
// `then` with the stream's retained range.
void check_position(Context& context, const std::string& stream, const Position& position,
                    const ProcedureCall& call, std::function<void(SequenceRange)> then);

// Sends the error for a position that the stream has lost. `last` is the stream's last sequence.
void refuse_rewound(const Reply& reply, const std::string& stream, Sequence after, Sequence last);

}  // namespace spillway::streams
