#include "transports/handshake.hpp"

#include <openssl/sha.h>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include "policy/log.hpp"
#include "wamp/serializer.hpp"
#include "wamp/text.hpp"

namespace spillway::transports {
namespace {

namespace http = boost::beast::http;
using Request = http::request<http::empty_body>;
using Response = http::response<http::string_body>;

constexpr unsigned kHttp11 = 11;
constexpr const char* kWebSocketVersion = "13";

std::string to_text(const Response& response) {
  std::ostringstream text;
  text << response;
  return std::move(text).str();
}

std::string subprotocol_of(Serializer serializer, bool batched) {
  return "wamp.2." + std::string(wamp::name_of(serializer)) + (batched ? ".batched" : "");
}

// A list may be spread over repeated headers.
std::vector<std::string> tokens_of(const Request& request, http::field name) {
  std::vector<std::string> tokens;
  for (auto [field, end] = request.equal_range(name); field != end; ++field) {
    for (const auto token : http::token_list(field->value())) {
      tokens.emplace_back(token.data(), token.size());
    }
  }
  return tokens;
}

bool has_token(const Request& request, http::field name, const char* wanted) {
  return std::ranges::any_of(tokens_of(request, name), [wanted](const std::string& token) {
    return boost::beast::iequals(token, wanted);
  });
}

std::optional<Terms> choose_terms(const Request& request, std::size_t max_message) {
  for (const std::string& offered : tokens_of(request, http::field::sec_websocket_protocol)) {
    for (const Serializer serializer : wamp::kSerializers) {
      const bool batched = offered == subprotocol_of(serializer, true);
      if (!batched && offered != subprotocol_of(serializer, false)) continue;
      const bool is_text = serializer == Serializer::json;
      return Terms{.framing = is_text ? Framing::websocket_text : Framing::websocket_binary,
                   .serializer = serializer,
                   .max_incoming = max_message,
                   .batched = batched};
    }
  }
  return std::nullopt;
}

// Only browsers have to send an Origin, and only they can be trusted to send the true one.
std::optional<std::string> forbidden_origin(const Request& request, const OriginRule& origins) {
  const std::string host(request[http::field::host]);
  for (auto [field, end] = request.equal_range(http::field::origin); field != end; ++field) {
    std::string origin(field->value());
    if (!origins.allows(origin, host)) return origin;
  }
  return std::nullopt;
}

bool is_base64_of_16_bytes(std::string_view key) {
  return wamp::from_base64(key).value_or("").size() == 16;
}

// RFC 6455, section 4.2.2.
std::string proof_for(const std::string& key) {
  const std::string salted = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return wamp::to_base64(digest);
}

std::optional<HttpRequest> as_plain(const Request& request) {
  const bool head_only = request.method() == http::verb::head;
  if (!head_only && request.method() != http::verb::get) return std::nullopt;
  return HttpRequest{std::string(request.target().substr(0, request.target().find('?'))),
                     head_only};
}

HandshakeAnswer answer_request(const Request& request, bool has_body, std::size_t max_message,
                               const OriginRule& origins) {
  if (!has_token(request, http::field::upgrade, "websocket") ||
      !has_token(request, http::field::connection, "upgrade")) {
    HandshakeAnswer answer =
        refuse(HttpRefusal::upgrade_required,
               "this is a WAMP router, and the request asks for no WebSocket upgrade");
    answer.plain = as_plain(request);
    return answer;
  }
  if (request.method() != http::verb::get || request.version() < kHttp11 || has_body ||
      request.count(http::field::host) == 0) {
    return refuse(HttpRefusal::bad_request,
                  "a WebSocket upgrade must be an HTTP/1.1 GET with a Host and no body");
  }
  if (request[http::field::sec_websocket_version] != kWebSocketVersion) {
    return refuse(HttpRefusal::upgrade_required, "Sec-WebSocket-Version must be 13");
  }
  const std::string key(request[http::field::sec_websocket_key]);
  if (!is_base64_of_16_bytes(key)) {
    return refuse(HttpRefusal::bad_request, "Sec-WebSocket-Key must be 16 bytes in base64");
  }
  if (const auto origin = forbidden_origin(request, origins)) {
    return refuse(HttpRefusal::forbidden,
                  "pages from " + quote(*origin) +
                      " may not connect: to allow them, add that to `origins` of the [[listener]]");
  }
  const std::optional<Terms> terms = choose_terms(request, max_message);
  if (!terms) {
    std::string cause = "Sec-WebSocket-Protocol must offer one of:";
    for (const Serializer known : wamp::kSerializers) cause += " " + subprotocol_of(known, false);
    return refuse(HttpRefusal::bad_request, std::move(cause));
  }

  Response response(http::status::switching_protocols, kHttp11);
  response.set(http::field::upgrade, "websocket");
  response.set(http::field::connection, "Upgrade");
  response.set(http::field::sec_websocket_accept, proof_for(key));
  response.set(http::field::sec_websocket_protocol,
               subprotocol_of(terms->serializer, terms->batched));
  return {.reply = to_text(response), .terms = terms};
}

}  // namespace

std::string serialize(const HttpResponse& response, const HttpRequest& request) {
  Response message(static_cast<http::status>(response.status), kHttp11);
  message.set(http::field::content_type, response.content_type);
  message.set(http::field::cache_control, "no-store");
  message.set("X-Content-Type-Options", "nosniff");
  message.set(http::field::connection, "close");
  for (const auto& [name, value] : response.headers) message.set(name, value);
  message.content_length(response.body.size());
  if (!request.head_only) message.body() = response.body;
  return to_text(message);
}

HandshakeAnswer refuse(HttpRefusal status, std::string cause) {
  Response response(static_cast<http::status>(status), kHttp11, cause + "\n");
  response.set(http::field::content_type, "text/plain; charset=utf-8");
  response.set(http::field::connection, "close");
  if (status == HttpRefusal::upgrade_required) {
    response.set(http::field::connection, "Upgrade, close");
    response.set(http::field::upgrade, "websocket");
    response.set(http::field::sec_websocket_version, kWebSocketVersion);
  }
  response.prepare_payload();
  return {.reply = to_text(response), .cause = std::move(cause)};
}

std::optional<HandshakeAnswer> answer_websocket(std::string_view received, std::size_t max_message,
                                                const OriginRule& origins) {
  if (received.empty()) return std::nullopt;
  if (received[0] == kRawSocketMagic) {
    return refuse(HttpRefusal::bad_request,
                  "this is a raw-socket handshake, but the port serves WebSocket");
  }
  if (received[0] == kTlsHandshakeRecord) {
    return refuse(HttpRefusal::bad_request, "this looks like TLS, but the port serves plain ws://");
  }

  // A request nearly always comes in one piece, so no parser is kept between pieces.
  received = received.substr(0, kLongestHandshake);
  http::request_parser<http::empty_body> parser;
  parser.header_limit(2 * kLongestHandshake);  // the cut above is the limit
  boost::beast::error_code error;
  const std::size_t size = parser.put(boost::asio::buffer(received.data(), received.size()), error);
  if (error && error != http::error::need_more) {
    return refuse(HttpRefusal::bad_request, "the HTTP request is malformed: " + error.message());
  }
  if (!parser.is_header_done()) {
    if (received.size() < kLongestHandshake) return std::nullopt;
    return refuse(HttpRefusal::headers_too_large, "the HTTP request is longer than the limit of " +
                                                      std::to_string(kLongestHandshake) + " bytes");
  }
  HandshakeAnswer answer = answer_request(parser.get(), !parser.is_done(), max_message, origins);
  answer.request_size = size;
  return answer;
}

}  // namespace spillway::transports
