#include "transports/inprocess.hpp"

#include <doctest/doctest.h>

#include <future>
#include <thread>

#include "support/blocking.hpp"
#include "support/waiting.hpp"
#include "transports/io/frame_pipe.hpp"

namespace spillway::transports {
namespace {

using Texts = std::vector<std::string>;

// The router's end runs on a loop thread, and records its handler's callbacks.
class Pair : public Transport::Handler {
 public:
  explicit Pair(const policy::Limits& limits = {}) {
    InprocessPair pair = make_inprocess_pair(Serializer::json, limits);
    client = std::move(pair.client);
    on_loop([&] {
      transport = pair.router->attach(*loop_);
      transport->start(*this);
    });
  }
  Pair(const Pair&) = delete;
  Pair& operator=(const Pair&) = delete;
  ~Pair() override { destroy_router(); }

  void on_loop(const std::function<void()>& action) {
    test::Collector<bool> done;
    loop_->post([&] {
      action();
      done.add(true);
    });
    done.first();
  }

  void destroy_router() {
    if (!loop_) return;
    on_loop([this] { transport.reset(); });
    loop_->stop();
    thread_.join();
    loop_.reset();
  }

  std::size_t write(std::size_t count, std::size_t size) {
    const std::vector frames(count, Frame::copy_of(std::string(size, 'x')));
    std::size_t taken = 0;
    on_loop([&] { taken = transport->write(frames); });
    return taken;
  }

  Texts receive_all() const {
    Texts texts;
    std::vector<FrameRef> frames;
    while (client->receive(frames, test::wait_deadline()) && !frames.empty()) {
      for (const FrameRef& frame : frames) texts.emplace_back(frame->bytes());
    }
    return texts;
  }

  void on_message(std::string_view bytes) override { callbacks.add(std::string(bytes)); }
  void on_writable() override { callbacks.add("(writable)"); }
  void on_fault(std::string_view cause) override { callbacks.add("(fault) " + std::string(cause)); }
  void on_closed(std::string_view /*cause*/) override { callbacks.add("(closed)"); }
  bool has_backlog() const override { return false; }

  test::Collector<std::string> callbacks;
  std::unique_ptr<ClientChannel> client;
  std::unique_ptr<Transport> transport;

 private:
  std::unique_ptr<EventLoop> loop_ = std::make_unique<EventLoop>();
  std::thread thread_{[this] { loop_->run(); }};
};

TEST_CASE("in process, what was sent before the client went arrives before the end") {
  Pair pair;
  Texts sent;
  for (int i = 0; i < 5000; ++i) {
    sent.push_back(std::to_string(i));
    pair.client->send(Frame::copy_of(sent.back()));
  }
  pair.client.reset();
  sent.emplace_back("(closed)");
  CHECK(pair.callbacks.wait_for(sent.size()) == sent);
}

TEST_CASE("in process, the queue is bounded by frames and by bytes, and takes any one frame") {
  CHECK(Pair().write(2 * FramePipe::kMaxQueuedFrames, 1) == FramePipe::kMaxQueuedFrames);
  CHECK(Pair().write(100, FramePipe::kMaxQueuedBytes / 4) == 4);
  CHECK(Pair().write(2, FramePipe::kMaxQueuedBytes * 4) == 1);
}

TEST_CASE("in process, a client gets a frame that has a base as a copy of its own") {
  Pair pair;
  const std::array frames{Frame::with_base("head ", Frame::copy_of("a tail"), 4, {})};
  pair.on_loop([&] { pair.transport->write(frames); });
  std::vector<FrameRef> received;
  REQUIRE(pair.client->receive(received, test::wait_deadline()));
  CHECK_FALSE(received.at(0)->has_base());
  CHECK(received.at(0)->bytes() == "head tail");
}

TEST_CASE("in process, a blocked transport is notified when the client has read") {
  Pair pair;
  pair.write(2 * FramePipe::kMaxQueuedFrames, 1);
  CHECK(pair.write(1, 1) == 0);
  CHECK(pair.callbacks.size() == 0);
  std::vector<FrameRef> frames;
  CHECK(pair.client->receive(frames, test::wait_deadline()));
  CHECK(pair.callbacks.first() == "(writable)");
  CHECK(pair.write(1, 1) == 1);
}

TEST_CASE("in process, a paused transport holds up the sender and loses nothing") {
  Pair pair;
  pair.on_loop([&] { pair.transport->pause_reading(true); });
  for (std::size_t i = 0; i < FramePipe::kMaxQueuedFrames; ++i)
    pair.client->send(Frame::copy_of("x"));
  auto sent = test::run_until_blocked([&] { return pair.client->send(Frame::copy_of("y")); });
  pair.on_loop([] {});
  CHECK(pair.callbacks.size() == 0);
  CHECK(sent.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);
  pair.on_loop([&] { pair.transport->pause_reading(false); });
  CHECK(sent.get());
  CHECK(pair.callbacks.wait_for(FramePipe::kMaxQueuedFrames + 1).back() == "y");
}

TEST_CASE("in process, the last message fits a full queue, and outlasts the router") {
  Pair pair;
  pair.write(2 * FramePipe::kMaxQueuedFrames, 1);
  pair.on_loop([&] { pair.transport->close(Frame::copy_of("bye"), CloseReason::normal, {}); });
  CHECK(pair.callbacks.first() == "(closed)");
  pair.destroy_router();
  const Texts texts = pair.receive_all();
  CHECK(texts.size() == FramePipe::kMaxQueuedFrames + 1);
  CHECK(texts.back() == "bye");
  CHECK_FALSE(pair.client->send(Frame::copy_of("anyone?")));
  CHECK(pair.client->close_cause() == "the router closed the connection");
}

TEST_CASE("in process, a message past the limit is a fault, and none follows it") {
  Pair pair({.max_message = 4});
  for (const char* text : {"four", "five!", "next"}) pair.client->send(Frame::copy_of(text));
  pair.callbacks.wait_for(2);
  pair.on_loop([&] { pair.transport->close(nullptr, CloseReason::protocol_error, {}); });
  CHECK(pair.callbacks.wait_for(3) ==
        Texts{"four", "(fault) a message of 5 bytes is past the limit of 4", "(closed)"});
}

TEST_CASE("in process, dropping a pending connection closes it") {
  InprocessPair pair = make_inprocess_pair(Serializer::json, {});
  pair.router.reset();
  std::vector<FrameRef> frames;
  CHECK_FALSE(pair.client->receive(frames, test::wait_deadline()));
}

TEST_CASE("a wake ends the next receive, even one with no deadline") {
  const Pair pair;
  pair.client->wake();
  std::vector<FrameRef> frames;
  CHECK(pair.client->receive(frames, Instant::max()));
  CHECK(frames.empty());
}

TEST_CASE("a pipe notifies once for a batch") {
  FramePipe pipe;
  int notifications = 0;
  pipe.set_notifier([&] { ++notifications; });
  pipe.rearm_notifier();
  notifications = 0;
  for (int i = 0; i < 100; ++i) pipe.send(Frame::copy_of("x"));
  CHECK(notifications == 1);
}

}  // namespace
}  // namespace spillway::transports
