// Turns a message into a frame. Any thread may call it.
#pragma once

#include "wamp/frame.hpp"
#include "wamp/messages.hpp"

namespace spillway::wamp {

// A payload that is already in `serializer` is copied, and any other is transcoded. Null where
// `serializer` cannot represent the message.
FrameRef encode(Serializer serializer, const Message& message, const FrameLabel& label = {});

}  // namespace spillway::wamp
