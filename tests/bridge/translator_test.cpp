#include "bridge/translator.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "transports/listener.hpp"

namespace spillway::bridge {
namespace {

using namespace std::chrono_literals;
using State = Translator::State;

const std::string kHead = "POST /publish HTTP/1.1\r\nHost: x\r\n";

std::string post_of(const std::string& body, const std::string& headers = "") {
  return kHead + headers + "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

const std::string kNews = post_of(R"({"topic":"news"})");

// A connection whose realm admits everybody, and acknowledges each publication at once.
struct Connection {
  Connection(SharedState& shared, const std::string& first)
      : socket{.address = "192.0.2.1:1",
               .input = first,
               .settings = std::make_shared<transports::ListenerSettings>()},
        translator(shared, socket, now) {}

  // Returns the responses.
  std::string feed(std::string_view bytes = {}) {
    translator.add_input(bytes);
    std::string output;
    while (translator.has_work()) {
      if (const auto message = translator.next_message(now)) answer(*message);
      output += translator.take_output();
    }
    return output + translator.take_output();
  }

  void answer(const std::string& message) {
    if (message.starts_with("[1,")) {
      return translator.on_message(R"([2,1,{"authmethod":"anonymous"}])", now);
    }
    published.push_back(message);
    translator.on_message("[17," + std::to_string(published.size()) + ",7]", now);
  }

  std::string wait(Duration time) {
    now += time;
    if (now >= translator.deadline()) translator.on_deadline(now);
    return feed();
  }

  Instant now{1h};
  transports::HttpSocket socket;
  Translator translator;
  std::vector<std::string> published;
};

struct Bridge {
  policy::Limits limits;
  SharedState shared{limits};
};

TEST_CASE_FIXTURE(Bridge, "a payload reaches the realm as the bytes that its client wrote") {
  const std::string args = R"([ 1.50, 18446744073709551617, "\u00e9\"]" ])";
  Connection client(shared, post_of(R"({"kwargs":{"b":1,"a":{}}, "t\u006fpic":"a", "args":)" +
                                    args + R"(, "options":{"acknowledge":false,"retain":true}})"));
  CHECK(client.feed().ends_with(R"({"id":7})"));
  CHECK(client.published.at(0) ==
        R"([16,1,{"acknowledge":true,"retain":true},"a",)" + args + R"(,{"b":1,"a":{}}])");
}

TEST_CASE_FIXTURE(Bridge, "requests give the same responses wherever their bytes are split") {
  const std::string chunked = kHead + "Transfer-Encoding: chunked\r\n\r\n";
  const std::string rest = chunked +
                           "9;x=y\r\n{\"topic\":\r\n4\r\n\"a\"}\r\n0\r\nOrigin: x\r\n\r\n" +
                           chunked + "0\r\n\r\n\r\n" + kNews;
  const std::string whole = Connection(shared, kNews + rest).feed();
  Connection client(shared, kNews);
  std::string output = client.feed();
  for (const char byte : rest) output += client.feed({&byte, 1});
  CHECK(output == whole);
  CHECK(client.published.size() == 3);
  CHECK(output.find("the body is empty") != std::string::npos);
}

TEST_CASE_FIXTURE(Bridge, "a body whose end is uncertain is never taken for a request") {
  for (const std::string header : {"Transfer-Encoding: chunked, gzip", "Content-Length: 0, 9"}) {
    Connection client(shared, (kHead + header).append("\r\n\r\n").append(kNews));
    CHECK(client.feed().starts_with("HTTP/1.1 400"));
    CHECK(client.translator.state() == State::closing);
    CHECK(client.published.empty());
  }
}

TEST_CASE_FIXTURE(Bridge, "other credentials, another route and an old session need a new login") {
  Connection client(shared, kNews);
  client.feed();
  std::string next = kNews;
  SUBCASE("credentials") { next = post_of("{}", "Authorization: Bearer x\r\n"); }
  SUBCASE("route") { next = "GET /publish HTTP/1.1\r\n\r\n"; }
  SUBCASE("age") { client.wait(Translator::kMaxSessionAge); }
  CHECK(client.feed(next).empty());
  CHECK(client.translator.state() == State::hand_back);
  CHECK(client.socket.input == next);
}

TEST_CASE_FIXTURE(Bridge, "a call during which its token expires is not reported as never made") {
  Connection client(shared, "POST /call/" + post_of(R"({"procedure":"a"})").substr(13));
  client.answer(client.translator.next_message(client.now).value_or(""));
  REQUIRE(client.translator.next_message(client.now).value_or("").starts_with("[48,"));
  client.translator.close(refusal_for_close(false, "spillway.close.token_expired", {}));
  CHECK(client.translator.take_output().starts_with("HTTP/1.1 503"));
}

TEST_CASE_FIXTURE(Bridge, "an idle connection is closed without a response") {
  Connection client(shared, kNews);
  client.feed();
  client.wait(69s);
  CHECK(client.translator.state() == State::head);
  CHECK(client.wait(1s).empty());
  CHECK(client.translator.state() == State::closing);
}

TEST_CASE_FIXTURE(Bridge, "a large body may be slow, but may not trickle") {
  const auto seconds_until_refused = [this](std::size_t per_second) {
    Connection client(shared, kHead + "Content-Length: 9000000\r\n\r\n");
    int seconds = 0;
    for (; seconds < 60 && client.feed(std::string(per_second, ' ')).empty(); ++seconds) {
      if (client.wait(1s).starts_with("HTTP/1.1 408")) break;
    }
    return seconds;
  };
  CHECK(seconds_until_refused(20'000) == 60);
  CHECK(seconds_until_refused(100) == 10);
}

TEST_CASE_FIXTURE(Bridge, "each publication of a list waits for its login's rate") {
  const policy::RateLimit limit{.messages = 1, .burst = 1s};
  Connection client(shared, post_of(R"([{"topic":"a"},{"topic":"b"},{"topic":"c"}])"));
  client.translator.set_rate_limit(limit);
  CHECK(client.feed().empty());
  CHECK(client.published.size() == 1);

  Connection other(shared, kNews);
  other.translator.set_rate_limit(limit);
  CHECK(other.feed().empty());
  CHECK(client.wait(1s).empty());
  CHECK(client.published.size() == 2);
  CHECK(other.wait(2s).ends_with(R"({"id":7})"));
  CHECK(client.wait(2s).ends_with(R"([{"id":7},{"id":7},{"id":7}])"));
}

}  // namespace
}  // namespace spillway::bridge
