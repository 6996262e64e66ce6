#include "transports/handshake.hpp"

#include <openssl/sha.h>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include "base/log.hpp"
#include "base/text.hpp"
#include "transports/websocket/deflate.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::transports {
namespace {

namespace http = boost::beast::http;
using Request = http::request<http::empty_body>;
using Response = http::response<http::string_body>;

constexpr unsigned kHttp11 = 11;
constexpr const char* kWebSocketVersion = "13";
constexpr std::size_t kMaxMessageToClient = std::size_t{1} << 30;

std::string to_text(const Response& response) {
  std::ostringstream text;
  text << response;
  return std::move(text).str();
}

std::string subprotocol_of(Serializer serializer, bool batched) {
  return "wamp.2." + std::string(wamp::name_of(serializer)) + (batched ? ".batched" : "");
}

// A list may be spread over repeated headers.
std::vector<std::string> tokens_of(const http::fields& fields, http::field name) {
  std::vector<std::string> tokens;
  for (auto [field, end] = fields.equal_range(name); field != end; ++field) {
    for (const auto token : http::token_list(field->value())) {
      tokens.emplace_back(token.data(), token.size());
    }
  }
  return tokens;
}

bool has_token(const http::fields& fields, http::field name, const char* wanted) {
  return std::ranges::any_of(tokens_of(fields, name), [wanted](const std::string& token) {
    return boost::beast::iequals(token, wanted);
  });
}

bool is_upgrade(const http::fields& fields) {
  return has_token(fields, http::field::upgrade, "websocket") &&
         has_token(fields, http::field::connection, "upgrade");
}

Framing framing_of(Serializer serializer) {
  return serializer == Serializer::json ? Framing::websocket_text : Framing::websocket_binary;
}

std::optional<NegotiatedOptions> negotiate(const Request& request, std::size_t max_message) {
  for (const std::string& offered : tokens_of(request, http::field::sec_websocket_protocol)) {
    for (const Serializer serializer : wamp::kSerializers) {
      const bool batched = offered == subprotocol_of(serializer, true);
      if (!batched && offered != subprotocol_of(serializer, false)) continue;
      return NegotiatedOptions{.framing = framing_of(serializer),
                               .serializer = serializer,
                               .max_incoming = max_message,
                               .batched = batched};
    }
  }
  return std::nullopt;
}

std::optional<DeflateAgreement> deflate_offered(const Request& request) {
  for (auto [field, end] = request.equal_range(http::field::sec_websocket_extensions); field != end;
       ++field) {
    if (auto agreement = negotiate_deflate(std::string(field->value()))) return agreement;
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
  return from_base64(key).value_or("").size() == 16;
}

// RFC 6455, section 4.2.2.
std::string accept_key_for(const std::string& key) {
  const std::string salted = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA1(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return to_base64(digest);
}

std::optional<HttpRequest> as_http_request(const Request& request) {
  const bool head_only = request.method() == http::verb::head;
  if (!head_only && request.method() != http::verb::get) return std::nullopt;
  const std::string target(request.target());
  const std::size_t path_size = std::min(target.find('?'), target.size());
  return HttpRequest{target.substr(0, path_size), head_only, target.substr(path_size)};
}

HandshakeResult handle_upgrade_request(const Request& request, bool has_body,
                                       std::size_t max_message, const OriginRule& origins,
                                       bool allows_deflate) {
  if (!is_upgrade(request)) {
    HandshakeResult result =
        refuse(HttpError::upgrade_required,
               "this is a WAMP router, and the request asks for no WebSocket upgrade");
    result.http_request = as_http_request(request);
    return result;
  }
  if (request.method() != http::verb::get || request.version() < kHttp11 || has_body ||
      request.count(http::field::host) == 0) {
    return refuse(HttpError::bad_request,
                  "a WebSocket upgrade must be an HTTP/1.1 GET with a Host and no body");
  }
  if (request[http::field::sec_websocket_version] != kWebSocketVersion) {
    return refuse(HttpError::upgrade_required, "Sec-WebSocket-Version must be 13");
  }
  const std::string key(request[http::field::sec_websocket_key]);
  if (!is_base64_of_16_bytes(key)) {
    return refuse(HttpError::bad_request, "Sec-WebSocket-Key must be 16 bytes in base64");
  }
  if (const auto origin = forbidden_origin(request, origins)) {
    return refuse(HttpError::forbidden,
                  "pages from " + quote(*origin) +
                      " may not connect: to allow them, add that to `origins` of the [[listener]]");
  }
  std::optional<NegotiatedOptions> negotiated = negotiate(request, max_message);
  if (!negotiated) {
    std::string cause = "Sec-WebSocket-Protocol must offer one of:";
    for (const Serializer known : wamp::kSerializers) cause += " " + subprotocol_of(known, false);
    return refuse(HttpError::bad_request, std::move(cause));
  }

  Response response(http::status::switching_protocols, kHttp11);
  response.set(http::field::upgrade, "websocket");
  response.set(http::field::connection, "Upgrade");
  response.set(http::field::sec_websocket_accept, accept_key_for(key));
  response.set(http::field::sec_websocket_protocol,
               subprotocol_of(negotiated->serializer, negotiated->batched));
  if (const auto deflate = allows_deflate ? deflate_offered(request) : std::nullopt) {
    negotiated->deflate_window_bits = deflate->window_bits;
    response.set(http::field::sec_websocket_extensions, deflate->response);
  }
  return {.reply = to_text(response),
          .negotiated = negotiated,
          .resume_id = query_parameter(std::string(request.target()), "resume")};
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

HandshakeResult refuse(HttpError status, std::string cause) {
  Response response(static_cast<http::status>(status), kHttp11, cause + "\n");
  response.set(http::field::content_type, "text/plain; charset=utf-8");
  response.set(http::field::connection, "close");
  if (status == HttpError::upgrade_required) {
    response.set(http::field::connection, "Upgrade, close");
    response.set(http::field::upgrade, "websocket");
    response.set(http::field::sec_websocket_version, kWebSocketVersion);
  }
  response.prepare_payload();
  return {.reply = to_text(response), .cause = std::move(cause)};
}

std::optional<HandshakeResult> handle_websocket_handshake(std::string_view received,
                                                          std::size_t max_message,
                                                          const OriginRule& origins,
                                                          bool allows_deflate) {
  if (received.empty()) return std::nullopt;
  if (received[0] == kRawSocketMagic) {
    return refuse(HttpError::bad_request,
                  "this is a raw-socket handshake, but the port serves WebSocket");
  }
  if (received[0] == kTlsHandshakeRecord) {
    return refuse(HttpError::bad_request, "this looks like TLS, but the port serves plain ws://");
  }

  // A request nearly always arrives in one read, so each read parses from the start.
  received = received.substr(0, kMaxHandshakeSize);
  http::request_parser<http::empty_body> parser;
  parser.header_limit(2 * kMaxHandshakeSize);  // the substr() above enforces the limit
  boost::beast::error_code error;
  const std::size_t size = parser.put(boost::asio::buffer(received.data(), received.size()), error);
  if (error && error != http::error::need_more) {
    return refuse(HttpError::bad_request, "the HTTP request is malformed: " + error.message());
  }
  if (!parser.is_header_done()) {
    if (received.size() < kMaxHandshakeSize) return std::nullopt;
    return refuse(HttpError::headers_too_large, "the HTTP request is longer than the limit of " +
                                                    std::to_string(kMaxHandshakeSize) + " bytes");
  }
  HandshakeResult result =
      handle_upgrade_request(parser.get(), !parser.is_done(), max_message, origins, allows_deflate);
  result.request_size = size;
  for (auto [field, end] = parser.get().equal_range("X-Forwarded-For"); field != end; ++field) {
    result.forwarded_for += ',' + std::string(field->value());
  }
  return result;
}

std::string websocket_request(const Url& url, Serializer serializer, const std::string& key) {
  return fmt::format(
      "GET {} HTTP/1.1\r\nHost: {}\r\nUpgrade: websocket\r\nConnection: upgrade\r\n"
      "Sec-WebSocket-Key: {}\r\nSec-WebSocket-Version: {}\r\nSec-WebSocket-Protocol: {}\r\n"
      "User-Agent: spillway\r\n\r\n",
      url.path.empty() ? "/" : url.path, authority_of(url), key, kWebSocketVersion,
      subprotocol_of(serializer, false));
}

std::optional<HandshakeResult> handle_websocket_reply(std::string_view received,
                                                      Serializer serializer,
                                                      const std::string& key) {
  const auto failure = [](const std::string& cause) {
    return HandshakeResult{.cause = "the WebSocket handshake failed: " + cause};
  };
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  boost::beast::error_code error;
  const std::size_t size = parser.put(boost::asio::buffer(received.data(), received.size()), error);
  if (error && error != http::error::need_more) return failure(error.message());
  // The body of a refusal is awaited only if its end is marked, and only up to the limit.
  if (!parser.is_done() && !parser.need_eof() && received.size() < kMaxHandshakeSize)
    return std::nullopt;
  if (!parser.is_header_done()) return failure("the answer is too long");

  const Response& response = parser.get();
  if (response.result() != http::status::switching_protocols) {
    return HandshakeResult{.cause = fmt::format("the router answered HTTP {} {}",
                                                response.result_int(), quote(response.body()))};
  }
  if (response.version() != kHttp11 || !is_upgrade(response))
    return failure("the answer is no HTTP/1.1 upgrade to WebSocket");
  if (response[http::field::sec_websocket_accept] != accept_key_for(key))
    return failure("Sec-WebSocket-Accept does not match the key");
  const std::string subprotocol = subprotocol_of(serializer, false);
  if (response[http::field::sec_websocket_protocol] != subprotocol) {
    return HandshakeResult{.cause = "the router did not agree to " + subprotocol};
  }
  return HandshakeResult{.negotiated = NegotiatedOptions{.framing = framing_of(serializer),
                                                         .serializer = serializer,
                                                         .max_incoming = kMaxMessageToClient,
                                                         .role = Role::client},
                         .request_size = size};
}

}  // namespace spillway::transports
