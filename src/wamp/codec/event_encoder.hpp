// Encodes the EVENTs of one publication, for any number of subscriptions. The first in each
// serializer is a whole frame. If that is large, it becomes the base of the others, so the payload
// is copied or transcoded once. Not thread-safe.
#pragma once

#include <array>
#include <memory>

#include "wamp/codec/encoder.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::wamp {

class EventEncoder {
 public:
  // These, and the topics of the labels, must outlive the encoder.
  EventEncoder(const Value& details, const Payload& payload)
      : details_(details), payload_(payload) {}

  // Gives what encode_event() gives. Labels that have a topic must come after those that have none.
  FrameRef encode(Serializer serializer, const FrameLabel& label) {
    if (bases_) [[unlikely]] {
      return encode_on_base(serializer, label);
    }
    return encode_whole(serializer, label);
  }

  // These carry a base over to a later encoder of the same publication. The first may give null.
  FrameRef base(Serializer serializer) const {
    return bases_ ? (*bases_)[index_of(serializer)].frame : nullptr;
  }
  void set_base(Serializer serializer, const FrameLabel& label, const FrameRef& frame);

 private:
  struct Base {
    FrameRef frame;
    FrameLabel label;
    bool is_unrepresentable = false;
  };

  FrameRef encode_whole(Serializer serializer, const FrameLabel& label) {
    FrameRef frame = encode_event(serializer, label, details_, payload_);
    if (!frame || frame->size() > Frame::kMaxUnsharedSize) [[unlikely]] {
      set_base(serializer, label, frame);
    }
    return frame;
  }
  FrameRef encode_on_base(Serializer serializer, const FrameLabel& label);

  const Value& details_;
  const Payload& payload_;
  std::unique_ptr<std::array<Base, kSerializers.size()>> bases_;  // null while all frames are small
};

}  // namespace spillway::wamp
