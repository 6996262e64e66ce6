#include "transports/inprocess.hpp"

#include <doctest/doctest.h>

#include <future>
#include <thread>

#include "support/waiting.hpp"
#include "transports/link.hpp"

namespace spillway::transports {
namespace {

using Texts = std::vector<std::string>;

// The router's end runs on a loop thread, and records what its handler hears.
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
    while (client->receive(frames, test::patiently()) && !frames.empty()) {
      for (const FrameRef& frame : frames) texts.emplace_back(frame->bytes());
    }
    return texts;
  }

  void on_message(std::string_view bytes) override { heard.add(std::string(bytes)); }
  void on_writable() override { heard.add("(writable)"); }
  void on_fault(std::string_view cause) override { heard.add("(fault) " + std::string(cause)); }
  void on_closed(std::string_view /*cause*/) override { heard.add("(closed)"); }
  bool has_backlog() const override { return false; }

  test::Collector<std::string> heard;
  std::unique_ptr<Channel> client;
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
  CHECK(pair.heard.wait_for(sent.size()) == sent);
}

TEST_CASE("in process, the window is bounded by frames and by bytes, and takes any one frame") {
  CHECK(Pair().write(2 * Link::kWindowFrames, 1) == Link::kWindowFrames);
  CHECK(Pair().write(100, Link::kWindowBytes / 4) == 4);
  CHECK(Pair().write(2, Link::kWindowBytes * 4) == 1);
}

TEST_CASE("in process, a blocked transport hears when the client has read") {
  Pair pair;
  pair.write(2 * Link::kWindowFrames, 1);
  CHECK(pair.write(1, 1) == 0);
  CHECK(pair.heard.size() == 0);
  std::vector<FrameRef> frames;
  CHECK(pair.client->receive(frames, test::patiently()));
  CHECK(pair.heard.first() == "(writable)");
  CHECK(pair.write(1, 1) == 1);
}

TEST_CASE("in process, a paused transport holds up the sender and loses nothing") {
  Pair pair;
  pair.on_loop([&] { pair.transport->pause_reading(true); });
  for (std::size_t i = 0; i < Link::kWindowFrames; ++i) pair.client->send(Frame::copy_of("x"));
  auto sent =
      std::async(std::launch::async, [&] { return pair.client->send(Frame::copy_of("y")); });
  pair.on_loop([] {});
  CHECK(pair.heard.size() == 0);
  CHECK(sent.wait_for(std::chrono::seconds(0)) == std::future_status::timeout);
  pair.on_loop([&] { pair.transport->pause_reading(false); });
  CHECK(sent.get());
  CHECK(pair.heard.wait_for(Link::kWindowFrames + 1).back() == "y");
}

TEST_CASE("in process, the farewell fits a full window, and is read after the router is gone") {
  Pair pair;
  pair.write(2 * Link::kWindowFrames, 1);
  pair.on_loop([&] { pair.transport->close(Frame::copy_of("bye"), CloseReason::normal); });
  CHECK(pair.heard.first() == "(closed)");
  pair.destroy_router();
  const Texts texts = pair.receive_all();
  CHECK(texts.size() == Link::kWindowFrames + 1);
  CHECK(texts.back() == "bye");
  CHECK_FALSE(pair.client->send(Frame::copy_of("anyone?")));
  CHECK(pair.client->close_cause() == "the router closed the connection");
}

TEST_CASE("in process, a message past the limit is a fault, and none follows it") {
  Pair pair({.max_message = 4});
  for (const char* text : {"four", "five!", "next"}) pair.client->send(Frame::copy_of(text));
  pair.heard.wait_for(2);
  pair.on_loop([&] { pair.transport->close(nullptr, CloseReason::protocol_error); });
  CHECK(pair.heard.wait_for(3) ==
        Texts{"four", "(fault) a message of 5 bytes is past the limit of 4", "(closed)"});
}

TEST_CASE("in process, an arrival that is dropped ends the connection") {
  InprocessPair pair = make_inprocess_pair(Serializer::json, {});
  pair.router.reset();
  std::vector<FrameRef> frames;
  CHECK_FALSE(pair.client->receive(frames, test::patiently()));
}

TEST_CASE("a wake ends the next receive, even one with no deadline") {
  const Pair pair;
  pair.client->wake();
  std::vector<FrameRef> frames;
  CHECK(pair.client->receive(frames, Instant::max()));
  CHECK(frames.empty());
}

TEST_CASE("a link rings once for a batch") {
  Link link;
  int rings = 0;
  link.set_bell([&] { ++rings; });
  link.answer_bell();
  rings = 0;
  for (int i = 0; i < 100; ++i) link.send(Frame::copy_of("x"));
  CHECK(rings == 1);
}

}  // namespace
}  // namespace spillway::transports
