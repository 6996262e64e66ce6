#include <spillway/follower.hpp>
#include <utility>

#include "client/errors.hpp"
#include "client/streams/follow_loop.hpp"

namespace spillway {

class Follower::Impl final : public client::FollowLoop {
 public:
  using FollowLoop::FollowLoop;

 private:
  void on_event(const client::EncodedEvent& event) override {
    const auto stored = event.decode();
    stored ? options().on_event(*stored) : on_gap(event.as_unrepresentable(options().stream));
  }
};

Follower::Follower(std::string url, FollowerOptions options)
    : Follower{Impl::connect_to(std::move(url), options.client), std::move(options)} {}

Follower::Follower(Connect connect, FollowerOptions options) {
  if (!connect || options.stream.empty() || !options.on_event) {
    throw Error(client::kInvalidArgument,
                "a follower needs a way to connect, a stream and on_event");
  }
  if (options.after_publication && options.after.value_or(0) == 0) {
    throw Error(client::kInvalidArgument, "after_publication needs after");
  }
  impl_ = std::make_shared<Impl>(std::move(connect), std::move(options));
  impl_->start();
}

Follower::Follower(Follower&&) noexcept = default;

Follower& Follower::operator=(Follower&& other) noexcept {
  if (this != &other) {
    stop();
    impl_ = std::move(other.impl_);
  }
  return *this;
}

Follower::~Follower() { stop(); }

std::uint64_t Follower::position() const { return impl_ ? impl_->position().value_or(0) : 0; }

void Follower::stop() noexcept {
  // Hold a reference, because a handler that runs meanwhile may destroy this object.
  if (const auto impl = impl_) impl->stop();
}

}  // namespace spillway
