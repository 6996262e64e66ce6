#include "shapes.hpp"

#include <stdexcept>

namespace wampload {
namespace {

// `count` items with commas between them.
std::string joined(int count, const auto& item) {
  std::string text;
  for (int n = 0; n < count; ++n) text += (n == 0 ? "" : ",") + item(n);
  return text;
}

// A dictionary, up to the value of its last key.
std::string start_of(const std::string& shape) {
  using std::to_string;
  if (shape == "quote") {
    return R"({"id":482113,"symbol":"EURUSD","bid":1.08412,"ask":1.08415,"change":-3.1e-05,)"
           R"("volume":1500000,"open":true,"tags":["fx","spot"],"venue":{"name":"north","tier":2},"trace":)";
  }
  if (shape == "chat") {
    return R"({"room":42,"from":"Zoë Müller","text":"Grüße aus Köln 🎉 \"heute\"\nbis später, 再见",)"
           R"("mentions":[17,230],"reply_to":null,"trace":)";
  }
  if (shape == "ascii-chat") {  // as Python writes it by default
    return R"({"room": 42, "from": "Zo\u00eb M\u00fcller", "text": "Gr\u00fc\u00dfe aus K\u00f6ln )"
           R"(\ud83c\udf89 \"heute\"\nbis sp\u00e4ter, \u518d\u89c1", "mentions": [17, 230], )"
           R"("reply_to": null, "trace": )";
  }
  if (shape == "track") {
    const auto point = [](int n) {
      return "[13.40" + to_string(17 * n + 1) + ",52.5" + to_string(130 * n + 3) + "," +
             to_string(30 + n) + "]";
    };
    return R"({"points":[)" + joined(16, point) + R"(],"trace":)";
  }
  if (shape == "article") {
    const auto sentence = [](int n) {
      return " the café on pier " + to_string(n) +
             R"( says \"open\" until the last ferry has left\n)";
    };
    return R"({"title":"Harbour news","body":")" + joined(15, sentence) + R"(","trace":)";
  }
  if (shape == "order") {
    const auto line = [](int n) {
      return R"({"sku":"A-)" + to_string(1000 + 37 * n) +
             R"(","name":"Blue widget, large size","price":)" + to_string(3 * n + 1) +
             R"(.95,"count":)" + to_string(n + 1) +
             R"(,"gift":false,"tags":["new","sale"],"note":null})";
    };
    return R"({"lines":[)" + joined(16, line) + R"(],"trace":)";
  }
  throw std::runtime_error("--shape: there is no shape " + shape);
}

}  // namespace

std::string payload_json(const std::string& shape, const std::string& text) {
  const std::string quoted = '"' + text + '"';
  return shape == "text" ? quoted : start_of(shape) + quoted + '}';
}

}  // namespace wampload
