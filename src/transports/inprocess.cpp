#include "transports/inprocess.hpp"

#include <string>
#include <utility>
#include <vector>

#include "transports/link.hpp"
#include "wamp/frame_pool.hpp"

namespace spillway::transports {
namespace {

constexpr const char* kRouterClosed = "the router closed the connection";

class InprocessTransport final : public Transport {
 public:
  InprocessTransport(EventLoop& loop, std::shared_ptr<Link> link, policy::PeerInfo info,
                     std::size_t max_message)
      : link_(std::move(link)), info_(std::move(info)), max_message_(max_message) {
    link_->set_bell([&loop, self = self_] {
      loop.post([self] {
        if (*self != nullptr) (*self)->serve();
      });
    });
  }
  InprocessTransport(const InprocessTransport&) = delete;
  InprocessTransport& operator=(const InprocessTransport&) = delete;

  ~InprocessTransport() override {
    *self_ = nullptr;
    link_->set_bell({});
    link_->end(nullptr, kRouterClosed);
  }

  const policy::PeerInfo& info() const override { return info_; }

  void start(Handler& handler) override {
    handler_ = &handler;
    link_->ring();
  }

  std::size_t write(std::span<const FrameRef> frames) override {
    const std::size_t taken = link_->offer(frames);
    if (taken < frames.size()) blocked_ = true;
    return taken;
  }

  void pause_reading(bool paused) override {
    if (std::exchange(paused_, paused) && !paused) link_->ring();
  }

  void close(FrameRef farewell, CloseReason /*reason*/) override {
    if (state_ >= State::closing) return;
    state_ = State::closing;
    link_->end(std::move(farewell), kRouterClosed);
    link_->ring();
  }

 private:
  enum class State : std::uint8_t { open, faulted, closing, closed };

  void serve() {
    link_->answer_bell();
    if (handler_ == nullptr) return;
    if (state_ == State::open && blocked_ && link_->has_room()) {
      blocked_ = false;
      handler_->on_writable();
    }
    if (state_ == State::open && !paused_ && !read() && state_ == State::open) {
      state_ = State::closing;
    }
    if (state_ == State::closing) {
      state_ = State::closed;
      handler_->on_closed(link_->close_cause());
    }
  }

  // False once the client has closed.
  bool read() {
    const bool open = link_->take(batch_);
    for (const FrameRef& frame : batch_) {
      if (state_ != State::open) break;
      if (&frame != &batch_.back()) frame_pool::prefetch((&frame + 1)->get());
      if (frame->size() <= max_message_) {
        handler_->on_message(frame->bytes());
      } else {
        state_ = State::faulted;
        handler_->on_fault("a message of " + std::to_string(frame->size()) +
                           " bytes is past the limit of " + std::to_string(max_message_));
      }
    }
    batch_.clear();
    return open;
  }

  std::shared_ptr<Link> link_;
  policy::PeerInfo info_;
  std::size_t max_message_;
  // A task that was posted before the transport's end finds null here.
  std::shared_ptr<InprocessTransport*> self_ = std::make_shared<InprocessTransport*>(this);
  Handler* handler_ = nullptr;
  std::vector<FrameRef> batch_;
  State state_ = State::open;
  bool paused_ = false;
  bool blocked_ = false;
};

class InprocessArrival final : public Arrival {
 public:
  InprocessArrival(std::shared_ptr<Link> link, Serializer serializer, std::size_t max_message)
      : link_(std::move(link)),
        info_{.transport = "inprocess", .serializer = serializer},
        max_message_(max_message) {}
  InprocessArrival(const InprocessArrival&) = delete;
  InprocessArrival& operator=(const InprocessArrival&) = delete;

  ~InprocessArrival() override {
    if (link_) link_->end(nullptr, kRouterClosed);
  }

  const policy::PeerInfo& info() const override { return info_; }
  std::string_view first_message() const override { return {}; }

  std::unique_ptr<Transport> attach(EventLoop& loop) override {
    return std::make_unique<InprocessTransport>(loop, std::move(link_), info_, max_message_);
  }

 private:
  std::shared_ptr<Link> link_;
  policy::PeerInfo info_;
  std::size_t max_message_;
};

}  // namespace

InprocessPair make_inprocess_pair(Serializer serializer, const policy::Limits& limits) {
  const auto link = std::make_shared<Link>();
  InprocessPair pair;
  pair.client = std::make_unique<LinkedChannel>(link, serializer, limits.max_message);
  pair.router = std::make_unique<InprocessArrival>(link, serializer, limits.max_message);
  return pair;
}

}  // namespace spillway::transports
