#include "wamp/codec/event_encoder.hpp"

namespace spillway::wamp {

FrameRef EventEncoder::encode_on_base(Serializer serializer, const FrameLabel& label) {
  const Base& base = (*bases_)[index_of(serializer)];
  if (base.is_unrepresentable) return nullptr;
  if (!base.frame) return encode_whole(serializer, label);

  // The details can be large too. They differ only in the topic, so most frames share them as well.
  const Value* own_details = label.topic == base.label.topic ? nullptr : &details_;
  const FrameRef head = encode_event_head(serializer, label, own_details, payload_);
  if (!head || head->size() > Frame::kMaxUnsharedSize) return encode_whole(serializer, label);
  const std::size_t tail_size =
      base.frame->size() - encode_event_head(serializer, base.label, own_details, payload_)->size();
  if (head->size() + tail_size > UINT32_MAX) return nullptr;
  return Frame::with_base(head->bytes(), base.frame, tail_size, label);
}

void EventEncoder::set_base(Serializer serializer, const FrameLabel& label, const FrameRef& frame) {
  if (!bases_) bases_ = std::make_unique<decltype(bases_)::element_type>();
  (*bases_)[index_of(serializer)] = {frame, label, frame == nullptr};
}

}  // namespace spillway::wamp
