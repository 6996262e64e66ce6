// The specification's event history, wamp.subscription.get_events, served from the streams that a
// subscription overlaps. It is called on the realm's thread.
#pragma once

#include "meta/streams/context.hpp"

namespace spillway::meta::streams {

void add_event_history(Context& context);

}  // namespace spillway::meta::streams
