// An HTTP client's bytes, through the bridge to a realm that answers at once. They are read whole,
// and again in small pieces.
#include "bridge/translator.hpp"
#include "fuzz/target.hpp"
#include "transports/listener.hpp"
#include "wamp/codec/decoder.hpp"

namespace spillway::fuzz::http_bridge {
namespace {

using bridge::Translator;

std::string answer_to(const std::string& message) {
  if (message.starts_with("[1,")) return "[2,1,{}]";
  wamp::Decoder decoder;
  const auto decoded = decoder.decode(Serializer::json, message);
  require(decoded || decoder.salvage(Serializer::json, message, "").has_value(),
          "no request makes a message that would end its session");
  const std::string request = message.substr(4, message.find(',', 4) - 4);
  return message.starts_with("[16,") ? "[17," + request + ",7]" : "[50," + request + ",{}]";
}

// The messages that the realm gets.
std::vector<std::string> translate(std::string_view bytes, std::size_t piece) {
  const policy::Limits limits{.max_message = 2048};
  bridge::SharedState shared(limits, [] { return bridge::WallTime(); });
  transports::HttpSocket socket{.settings = std::make_shared<transports::ListenerSettings>()};
  Translator translator(shared, socket, {});
  std::vector<std::string> messages;
  for (Input input(bytes); !input.empty() && translator.needs_input();) {
    translator.add_input(input.take(piece));
    while (translator.has_work()) {
      if (auto message = translator.next_message({})) {
        translator.on_message(answer_to(*message), {});
        messages.push_back(std::move(*message));
      }
      const std::string output = translator.take_output();
      require(output.empty() || output.starts_with("HTTP/1.1 "), "the client gets only responses");
    }
  }
  require(translator.needs_input() || translator.state() >= Translator::State::hand_back,
          "a request that the realm has answered is not left waiting");
  return messages;
}

void run(std::string_view bytes) {
  require(translate(bytes, bytes.size()) == translate(bytes, 7),
          "where reads end does not change what the realm gets");
}

Seeds seeds() {
  const auto post = [](const std::string& start, const std::string& body) {
    return "POST " + start + "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
           body;
  };
  const std::string list = R"([{"topic":"a","args":[1,"\u00e9"],"options":{"retain":true}},)"
                           R"({"topic":"b","kwargs":{"a":NaN}}])";
  const std::string chunked =
      "PUT /publish HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
      "9;a=b\r\n{\"topic\":\r\n4\r\n\"a\"}\r\n0\r\nA: b\r\n\r\n";
  return {
      post("/publish HTTP/1.1\r\nIdempotency-Key: k\r\nAuthorization: Basic YTpi", list),
      post("/call HTTP/1.1", R"({"procedure":"a","options":{"timeout":5}})") +
          post("/publish HTTP/1.0", R"({"topic":"a"})"),
      post("/publish?key=a&timestamp=1970-01-01T00:00:00.0Z&seq=1&nonce=2&signature=AA HTTP/1.1",
           R"({"topic":"a"})"),
      chunked,
      "OPTIONS /call HTTP/1.1\r\nOrigin: http://localhost\r\n\r\n",
  };
}

const Target kTarget("http_bridge", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::http_bridge
