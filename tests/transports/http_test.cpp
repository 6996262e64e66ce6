// A listener's plain HTTP requests, with responses that the test can delay.
#include <doctest/doctest.h>

#include "socket_rig.hpp"

namespace spillway::test {
namespace {

using transports::HttpRequest;
using transports::HttpResponder;

class HttpSite {
 public:
  explicit HttpSite(policy::Limits limits = {}) : limits_(limits) {
    const auto keep = [this](const HttpRequest& request,
                             const transports::EnabledRoutes& /*routes*/,
                             const HttpResponder& respond) {
      if (request.path == "/page") responder_ = respond;
      return request.path == "/page";
    };
    thread_.run([&] {
      listener_.emplace(group_,
                        transports::ListenerSettings{*transports::parse_url("ws://127.0.0.1:0")},
                        transports::Listener::OnConnection(), keep);
      url_ = listener_->url();
    });
  }
  HttpSite(const HttpSite&) = delete;
  HttpSite& operator=(const HttpSite&) = delete;
  ~HttpSite() { close(); }

  ByteClient get(const std::string& target) const {
    ByteClient client(url_);
    client.send("GET " + target + " HTTP/1.1\r\nHost: x\r\n\r\n");
    return client;
  }
  void await_request() {
    REQUIRE(thread_.eventually([this] { return responder_ != nullptr; }));
  }
  void respond(const std::string& body) {
    await_request();
    thread_.run([&] { responder_({.body = body}); });
  }
  void close() {
    thread_.run([this] { listener_.reset(); });
  }

 private:
  policy::Limits limits_;
  transports::ConnectionCounts connections_;
  policy::LoginBudget login_budget_;
  HttpResponder responder_;
  LoopThread thread_;
  transports::ListenerGroup group_{thread_.loop, limits_, connections_, login_budget_};
  std::optional<transports::Listener> listener_;
  transports::Url url_;
};

TEST_CASE("a response that is larger than the socket's buffers arrives whole") {
  HttpSite site;
  ByteClient client = site.get("/page?query");
  const std::string body(std::size_t{8} << 20, 'x');
  site.respond(body);
  CHECK(client.read_through("\r\n\r\n").starts_with("HTTP/1.1 200"));
  CHECK(client.read_to_end().size() == body.size());
}

TEST_CASE("a path that the handler does not serve is told to upgrade") {
  const HttpSite site;
  CHECK(site.get("/other").read_to_end().starts_with("HTTP/1.1 426"));
}

TEST_CASE("a response that takes too long becomes a 503, and is ignored when it comes") {
  HttpSite site({.hello_timeout = std::chrono::seconds(2)});
  ByteClient client = site.get("/page");
  CHECK(client.read_through("\r\n\r\n").starts_with("HTTP/1.1 503"));
  site.respond("late");
  CHECK(client.read_to_end() == "a routing thread did not answer in time\n");
}

TEST_CASE("a response after the listener has gone reaches nobody") {
  HttpSite site;
  ByteClient client = site.get("/page");
  site.await_request();
  site.close();
  site.respond("late");
  CHECK(client.read_to_end().empty());
}

}  // namespace
}  // namespace spillway::test
