#include "bridge/exchange.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "bridge/response.hpp"

namespace spillway::bridge {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr double kMaxTimeoutMs = 3'600'000;

}  // namespace

transports::InputBuffer& Exchange::begin_body() {
  if (body_.empty()) body_.append("[");
  return body_;
}

std::string_view Exchange::body() {
  return std::string_view(body_.bytes().data(), body_.size()).substr(1);
}

std::optional<Failure> Exchange::start(Route route,
                                       const std::optional<std::string>& idempotency_key,
                                       std::size_t max_nesting) {
  if (body().starts_with(kByteOrderMark)) {
    std::ranges::fill(body_.bytes().subspan(1, kByteOrderMark.size()), ' ');
  }
  body_.append("]");
  auto parsed = parse_body(route, {body_.bytes().data(), body_.size()}, max_nesting);
  if (!parsed) return parsed.error();
  parsed_ = std::move(*parsed);
  route_ = route;
  key_ = idempotency_key ? to_base64(*idempotency_key) : "";
  unanswered_ = parsed_.operations.size();
  answers_.resize(unanswered_);
  const double timeout = is_call() ? timeout_of(parsed_.operations.front()) : 0;
  timeout_ = std::chrono::milliseconds(static_cast<long>(std::min(timeout, kMaxTimeoutMs)));
  return std::nullopt;
}

std::size_t Exchange::next_size() const {
  const Operation& next = parsed_.operations[sent_];
  return next.uri.size() + next.args.size() + next.kwargs.size() + next.options.size();
}

std::string Exchange::take_message() {
  const std::size_t place = sent_++;
  std::string message =
      message_for(route_, parsed_.operations[place], RequestId{earlier_requests_ + sent_},
                  key_.empty() ? "" : key_ + ' ' + std::to_string(place));
  if (!has_message()) body_.clear();
  return message;
}

void Exchange::on_answer(const wamp::Message& message) {
  if (const auto* published = std::get_if<wamp::Published>(&message)) {
    record(published->request, R"({"id":)" + std::to_string(number(published->publication)) + '}');
  } else if (const auto* result = std::get_if<wamp::Result>(&message)) {
    record(result->request, result_body(result->payload));
  } else if (const auto* error = std::get_if<wamp::Error>(&message)) {
    record(error->request, error_body(error->error, error->payload));
  }
}

void Exchange::record(RequestId request, std::string answer) {
  const std::uint64_t place = number(request) - earlier_requests_ - 1;
  if (place >= sent_ || !answers_[place].empty()) return;
  answers_[place] = std::move(answer);
  --unanswered_;
}

std::string Exchange::take_response() {
  std::string response = parsed_.is_list ? "[" : std::move(answers_.front());
  if (parsed_.is_list) {
    for (const std::string& answer : answers_) {
      response.append(response.size() > 1 ? "," : "").append(answer);
    }
    response += ']';
  }
  clear();
  return response;
}

void Exchange::clear() {
  body_.clear();
  parsed_ = {};
  answers_ = std::vector<std::string>();
  earlier_requests_ += std::exchange(sent_, 0);
  unanswered_ = 0;
}

}  // namespace spillway::bridge
