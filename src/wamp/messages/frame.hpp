// One encoded WAMP message, without a transport's header, shared by all its recipients. Its bytes
// never change once it is shared, so any thread may hold and read it.
//
// A frame may store only its head, and take its tail from the end of another frame, its base. So
// the EVENTs of one large publication hold its payload once, whatever their subscriptions.
#pragma once

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>

#include "wamp/messages/ids.hpp"

namespace spillway {

// What an outbox needs to know about a frame without decoding it.
enum class FrameKind : std::uint8_t {
  reply,            // anything but an event
  event,            // an application event, the only kind that a policy may discard
  meta_event,       // an event under wamp. or spillway.
  checkpoint,       // no message: asks the client to confirm all frames before it
  gap_notices_on,   // the SUBSCRIBED after which gap notices may be sent
  gap_notices_off,  // the UNSUBSCRIBED after which they may not
  too_large,        // no bytes: marks an event lost to its recipient's size limit
  unrepresentable,  // no bytes: marks an event that the recipient's serializer cannot hold
};

struct FrameLabel {
  FrameKind kind = FrameKind::reply;
  SubscriptionId subscription{};
  PublicationId publication{};
  std::string_view pattern;  // the topic of the subscription
  std::string_view topic;    // the topic of the publication, unless the match was exact
  std::string_view stream;   // the stream that stores the publication
};

class Frame;
using FrameRef = boost::intrusive_ptr<Frame>;

class Frame {
 public:
  static constexpr std::uint64_t kNotSpilled = ~std::uint64_t{0};
  // Up to this size, a copy of the whole is cheaper than a head and a base.
  static constexpr std::size_t kMaxUnsharedSize = 2048;

  // The message is the head, and then the tail. Without a base, the tail is empty.
  struct Parts {
    std::string_view head;
    std::string_view tail;
  };

  // Allocates `size` bytes, which the caller fills through data() before sharing the frame.
  static FrameRef allocate(std::size_t size, const FrameLabel& label = {});
  static FrameRef copy_of(std::string_view bytes, const FrameLabel& label = {});
  // A copy of `head`, followed by the last `tail_size` bytes of `base`, which has no base itself.
  static FrameRef with_base(std::string_view head, FrameRef base, std::size_t tail_size,
                            const FrameLabel& label);

  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  char* data() { return reinterpret_cast<char*>(this + 1); }
  // Always the whole message. A frame with a base has to copy it, and keeps that copy outside every
  // budget, so code that may meet such frames uses parts() or flattened().
  std::string_view bytes() const {
    if (has_base_) [[unlikely]] {
      return kept_copy();
    }
    return {storage(), size_};
  }
  Parts parts() const {
    if (!has_base_) return {{storage(), size_}, {}};
    const Link& own = link();
    const std::size_t tail_size = size_ - own.head_size;
    return {{storage() + sizeof(Link), own.head_size},
            {own.base->storage() + own.base->size_ - tail_size, tail_size}};
  }
  // This frame if it has no base, and else a copy of it that has none.
  FrameRef flattened();
  bool has_base() const { return has_base_; }
  // The frame must have one.
  const FrameRef& base() const { return link().base; }
  // The size of the whole message.
  std::size_t size() const { return size_; }
  FrameKind kind() const { return kind_; }
  bool is_event() const { return kind_ == FrameKind::event || kind_ == FrameKind::meta_event; }
  bool is_loss_marker() const { return kind_ >= FrameKind::too_large; }
  FrameLabel label() const {
    const char* pattern = storage() + stored_size();
    return {kind_,
            subscription_,
            publication_,
            {pattern, pattern_size_},
            {pattern + pattern_size_, topic_size_},
            {pattern + pattern_size_ + topic_size_, stream_size_}};
  }
  // The memory that the frame occupies, without its base.
  std::size_t footprint() const;

  // Adds `count` references at once. The caller must already hold a counted reference.
  void add_references(std::uint32_t count) {
    references_.fetch_add(count, std::memory_order_relaxed);
  }

  // Adds one, through a reference that no other thread can reach. If that is the only one, nobody
  // can race with it, so it skips the atomic increment.
  void add_reference_to_own() {
    is_last_reference() ? references_.store(2, std::memory_order_relaxed) : add_references(1);
  }

  bool is_last_reference() const { return references_.load(std::memory_order_acquire) == 1; }

  // How many backlogs hold the frame, or use it as a base, so that the memory budget can count it
  // once.
  std::atomic<std::uint32_t> backlogs{0};
  // How many resumable clients have not confirmed it. Only its realm's thread uses this.
  std::uint32_t unconfirmed = 0;
  // Where the spill store wrote it, so that it is written once. Guarded by that store's lock.
  std::uint64_t spill_offset = kNotSpilled;

 private:
  // Precedes the head of a frame that has a base.
  struct Link {
    FrameRef base;
    std::size_t head_size;
    mutable std::atomic<Frame*> copy{nullptr};  // a counted reference, made by bytes()
  };

  Frame(std::size_t size, const FrameLabel& label);
  ~Frame() = default;
  const char* storage() const { return reinterpret_cast<const char*>(this + 1); }
  const Link& link() const { return *std::launder(reinterpret_cast<const Link*>(this + 1)); }
  std::size_t stored_size() const { return has_base_ ? sizeof(Link) + link().head_size : size_; }
  std::size_t extent() const {
    return sizeof(Frame) + stored_size() + pattern_size_ + topic_size_ + stream_size_;
  }
  FrameRef copy() const;
  [[gnu::cold]] std::string_view kept_copy() const;
  void destroy();
  void destroy_with_link();

  friend void intrusive_ptr_add_ref(Frame* frame) { frame->add_references(1); }
  friend void intrusive_ptr_release(Frame* frame) {
    // The last reference cannot race with another, so it skips the atomic decrement.
    if (frame->references_.load(std::memory_order_acquire) == 1 ||
        frame->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      frame->destroy();
    }
  }

  SubscriptionId subscription_;
  PublicationId publication_;
  std::atomic<std::uint32_t> references_{1};
  std::uint32_t size_;
  std::uint16_t pattern_size_;
  std::uint16_t topic_size_;
  std::uint16_t stream_size_;
  FrameKind kind_;
  bool has_base_ = false;
};

}  // namespace spillway
