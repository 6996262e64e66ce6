#include "transports/http/request_reader.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <utility>

#include "base/log.hpp"
#include "transports/handshake.hpp"

namespace spillway::transports {
namespace {

// No chunked body ends in fewer bytes, and Beast 1.74 asserts that it is given as many.
constexpr std::size_t kShortestChunkedEnd = 5;

}  // namespace

// Beast's own parsers would allocate a list of all the headers.
class RequestReader::Parser final : public boost::beast::http::basic_parser<true> {
 public:
  explicit Parser(RequestHead& head) : head_(head) {}

  InputBuffer* body = nullptr;
  std::string objection;  // to a header that Beast has let pass

 private:
  using Field = boost::beast::http::field;
  using Text = boost::beast::string_view;
  using Error = boost::beast::error_code;

  void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    head_.method.assign(method.data(), method.size());
    head_.target.assign(target.data(), target.size());
    knows_continue_ = version >= 11;
  }

  void on_field_impl(Field field, Text name, Text value, Error& /*error*/) override {
    using boost::beast::iequals;
    if (is_header_done()) return;  // a trailer
    const auto set_once = [&](std::string& text) {
      if (!text.empty()) objection = std::string(name) + " is given twice";
      text.assign(value.data(), value.size());
    };
    const auto set_optional = [&](std::optional<std::string>& text) {
      set_once(text ? *text : text.emplace());
    };
    if (field == Field::host) return set_once(head_.host);
    if (field == Field::origin) return set_optional(head_.origin);
    if (field == Field::authorization) return set_once(head_.authorization);
    if (field == Field::content_type) return set_once(head_.content_type);
    if (field == Field::content_encoding) return set_once(head_.content_encoding);
    if (field == Field::expect) {
      head_.expects_continue = knows_continue_ && iequals(value, "100-continue");
    } else if (field == Field::transfer_encoding && !iequals(value, "chunked")) {
      // Beast would take the body for the next request.
      objection = "Transfer-Encoding may only be chunked";
    } else if (iequals(name, "X-Forwarded-For")) {
      head_.forwarded_for.append(",").append(value.data(), value.size());
    } else if (iequals(name, "Idempotency-Key")) {
      set_optional(head_.idempotency_key);
    }
  }

  std::size_t on_body_impl(Text bytes, Error& /*error*/) override {
    body->append({bytes.data(), bytes.size()});
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*rest*/, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int /*code*/, Text /*reason*/, int /*version*/, Error& /*error*/) override {
  }
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/,
                         Error& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            Error& /*error*/) override {}
  void on_finish_impl(Error& /*error*/) override {}

  RequestHead& head_;
  bool knows_continue_ = false;
};

RequestReader::RequestReader(std::size_t max_body) : max_body_(max_body) {}

RequestReader::~RequestReader() = default;

bool RequestReader::is_done() const { return parser_->is_done(); }

Expected<std::size_t, RequestReader::Fault> RequestReader::read_head(std::string_view input) {
  namespace http = boost::beast::http;
  head_ = {};
  parser_ = std::make_unique<Parser>(head_);
  parser_->header_limit(2 * kMaxHandshakeSize);  // the substr() below enforces the limit
  parser_->body_limit(max_body_);
  input = input.substr(0, kMaxHandshakeSize);
  boost::beast::error_code error;
  const std::size_t size = parser_->put(boost::asio::buffer(input.data(), input.size()), error);
  if (error == http::error::need_more) {
    if (input.size() < kMaxHandshakeSize) return 0;
    return Fault{
        Fault::Kind::head_too_large,
        fmt::format("the request's head is longer than the limit of {} bytes", kMaxHandshakeSize)};
  }
  if (error) return fault_of(error == http::error::body_limit, error.message());
  if (!parser_->objection.empty()) return fault_of(false, parser_->objection);
  if (!parser_->chunked()) head_.content_length = parser_->content_length().value_or(0);
  head_.keep_alive = parser_->keep_alive();
  return size;
}

Expected<std::size_t, RequestReader::Fault> RequestReader::read_body(std::string_view input,
                                                                     InputBuffer& body) {
  namespace http = boost::beast::http;
  parser_->body = &body;
  const std::size_t least = parser_->chunked() ? kShortestChunkedEnd : 1;
  std::string_view rest = input;
  while (!parser_->is_done() && rest.size() >= least) {
    boost::beast::error_code error;
    rest.remove_prefix(parser_->put(boost::asio::buffer(rest.data(), rest.size()), error));
    if (error == http::error::need_more) {
      if (rest.size() < kMaxHandshakeSize) break;
      return fault_of(false, "a chunk's header or the trailer is too long");
    }
    if (error) return fault_of(error == http::error::body_limit, error.message());
  }
  return input.size() - rest.size();
}

RequestReader::Fault RequestReader::fault_of(bool is_too_large, const std::string& cause) const {
  if (!is_too_large) return {Fault::Kind::malformed, "the HTTP request is malformed: " + cause};
  return {Fault::Kind::body_too_large,
          fmt::format("the body is larger than the limit of {} bytes: see max_message", max_body_)};
}

}  // namespace spillway::transports
