// Turns a message into a frame. Any thread may call it.
#pragma once

#include "wamp/frame.hpp"
#include "wamp/messages.hpp"

namespace spillway::wamp {

// A payload that is already in `serializer` is copied, and any other is transcoded. Null where
// `serializer` cannot represent the message.
FrameRef encode(Serializer serializer, const Message& message, const FrameLabel& label = {});
// The same, with no variant made first.
FrameRef encode(Serializer serializer, const Publish& message);

// The same for the EVENT that `label` describes, with no message made first. The label's topic, if
// it has one, is added to the details.
FrameRef encode_event(Serializer serializer, const FrameLabel& label, const Value& details,
                      const Payload& payload);

}  // namespace spillway::wamp
