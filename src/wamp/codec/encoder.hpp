// Encodes a Message into a Frame. Any thread may call it.
#pragma once

#include "wamp/messages/frame.hpp"
#include "wamp/messages/messages.hpp"

namespace spillway::wamp {

// A payload that is already in `serializer` is copied, and any other is transcoded. Returns null if
// `serializer` cannot represent the message.
FrameRef encode(Serializer serializer, const Message& message, const FrameLabel& label = {});
// Fast paths, which avoid building a Message variant.
FrameRef encode(Serializer serializer, const Publish& message);
FrameRef encode(Serializer serializer, Published message);

// A fast path for the EVENT that `label` describes, which avoids building a Message. The label's
// topic, if it has one, is added to the details.
FrameRef encode_event(Serializer serializer, const FrameLabel& label, const Value& details,
                      const Payload& payload);
// Only the start of that EVENT: through its details, or through its ids if `details` is null.
FrameRef encode_event_head(Serializer serializer, const FrameLabel& label, const Value* details,
                           const Payload& payload);

}  // namespace spillway::wamp
