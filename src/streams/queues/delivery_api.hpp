// The procedures that a queue member calls on its deliveries: spillway.queue.ack, retry and touch.
// Called on the realm's thread.
#pragma once

#include "streams/queues/queue.hpp"

namespace spillway::streams {

// Both must outlive the realm's last call.
void add_delivery_api(Context& context, const Queue::DeliveryIndex& delivery_index);

}  // namespace spillway::streams
