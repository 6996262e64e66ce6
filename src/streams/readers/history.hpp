// The specification's event history, wamp.subscription.get_events, served from the streams that
// overlap a subscription. Called on the realm's thread.
#pragma once

#include "streams/context.hpp"

namespace spillway::streams {

void add_event_history(Context& context);

}  // namespace spillway::streams
