// The answer of spillway.queue.dead. Called on the realm's thread.
#pragma once

#include "streams/context.hpp"

namespace spillway::streams {

// Replies with the first dead events after `after` that the reader may see.
void send_dead(Context& context, const store::QueueName& name, Sequence after, std::size_t limit,
               SessionId reader, Reply reply);

}  // namespace spillway::streams
