// What a member of a queue does with its deliveries: spillway.queue.ack, retry and touch. They are
// called on the realm's thread.
#pragma once

#include "meta/streams/queue.hpp"

namespace spillway::meta::streams {

// Both must outlive the realm's last call.
void add_delivery_api(Context& context, const Queue::Directory& directory);

}  // namespace spillway::meta::streams
