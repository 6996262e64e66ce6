#include "transports/inprocess.hpp"

#include <string>
#include <utility>
#include <vector>

#include "wamp/messages/frame_pool.hpp"

namespace spillway::transports {
namespace {

constexpr const char* kRouterClosed = "the router closed the connection";

class InprocessTransport final : public Transport {
 public:
  InprocessTransport(EventLoop& loop, std::shared_ptr<FramePipe> pipe, policy::PeerInfo info,
                     std::size_t max_message)
      : pipe_(std::move(pipe)), info_(std::move(info)), max_message_(max_message) {
    pipe_->set_notifier([&loop, self = self_] {
      loop.post([self] {
        if (*self != nullptr) (*self)->on_pipe_ready();
      });
    });
  }
  InprocessTransport(const InprocessTransport&) = delete;
  InprocessTransport& operator=(const InprocessTransport&) = delete;

  ~InprocessTransport() override {
    *self_ = nullptr;
    pipe_->set_notifier({});
  }

  const policy::PeerInfo& info() const override { return info_; }

  void start(Handler& handler) override {
    handler_ = &handler;
    pipe_->notify();
  }

  std::size_t write(std::span<const FrameRef> frames) override {
    const std::size_t taken = pipe_->offer(frames);
    if (taken < frames.size()) blocked_ = true;
    return taken;
  }

  void pause_reading(bool paused) override {
    if (std::exchange(paused_, paused) && !paused) pipe_->notify();
  }

  bool has_more_input() const override { return delivered_ < batch_.size(); }

  void deliver_kept_input() override {
    while (has_more_input() && state_ == State::open && !paused_) {
      const FrameRef& frame = batch_[delivered_++];
      if (has_more_input()) frame_pool::prefetch(batch_[delivered_].get());
      if (frame->size() <= max_message_) {
        handler_->on_message(frame->bytes());
      } else {
        state_ = State::faulted;
        handler_->on_fault("a message of " + std::to_string(frame->size()) +
                           " bytes is past the limit of " + std::to_string(max_message_));
      }
    }
    if (has_more_input()) return;
    batch_.clear();
    delivered_ = 0;
  }

  void close(FrameRef last_message, CloseReason /*reason*/, std::string_view /*text*/) override {
    if (state_ >= State::closing) return;
    state_ = State::closing;
    pipe_->end(std::move(last_message), kRouterClosed);
    pipe_->notify();
  }

 private:
  enum class State : std::uint8_t { open, faulted, closing, closed };

  void on_pipe_ready() {
    pipe_->rearm_notifier();
    if (handler_ == nullptr) return;
    if (state_ == State::open && blocked_ && pipe_->has_room()) {
      blocked_ = false;
      handler_->on_writable();
    }
    if (state_ == State::open && !paused_ && !read() && state_ == State::open) {
      state_ = State::closing;
    }
    if (state_ == State::closing) {
      state_ = State::closed;
      handler_->on_closed(pipe_->close_cause());
    }
  }

  // Returns false once the client has closed, and its last message has been delivered.
  bool read() {
    handler_->on_input();
    deliver_kept_input();
    if (state_ != State::open || paused_) return true;
    const bool open = pipe_->take(batch_);
    deliver_kept_input();
    return open || has_more_input();
  }

  std::shared_ptr<FramePipe> pipe_;
  policy::PeerInfo info_;
  std::size_t max_message_;
  // Set to null on destruction, so that tasks that are already posted do nothing.
  std::shared_ptr<InprocessTransport*> self_ = std::make_shared<InprocessTransport*>(this);
  Handler* handler_ = nullptr;
  std::vector<FrameRef> batch_;
  std::size_t delivered_ = 0;  // of `batch_`
  State state_ = State::open;
  bool paused_ = false;
  bool blocked_ = false;
};

}  // namespace

InprocessPair make_inprocess_pair(Serializer serializer, const policy::Limits& limits) {
  const auto pipe = std::make_shared<FramePipe>();
  // The pipe ends when the last holder of the router's end lets go, whether or not it was attached.
  const std::shared_ptr<FramePipe> router_end(
      pipe.get(), [pipe](FramePipe* /*same*/) { pipe->end(nullptr, kRouterClosed); });
  const policy::PeerInfo info{.transport = "inprocess", .serializer = serializer};
  auto attach = [end = router_end, info, limit = limits.max_message](EventLoop& loop) mutable {
    return std::make_unique<InprocessTransport>(loop, std::move(end), info, limit);
  };
  return {std::make_unique<ClientChannel>(pipe, serializer, limits.max_message),
          std::make_unique<PendingConnection>(PendingConnection{info, {}, std::move(attach)})};
}

}  // namespace spillway::transports
