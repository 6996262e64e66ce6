#include "listen/pattern.hpp"

#include <re2/re2.h>

#include "base/log.hpp"
#include "listen/regex_cost.hpp"

namespace spillway::listen {
namespace {

using Regex = std::shared_ptr<const re2::RE2>;

Expected<Regex> compile(const std::string& text, std::size_t max_length) {
  if (auto failure = check_regex_text(text, max_length)) return std::move(*failure);
  re2::RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_max_mem(kRegexMaxMem);
  Regex regex = std::make_shared<const re2::RE2>(text, options);
  if (regex->error_code() == re2::RE2::ErrorPatternTooLarge) {
    return Failure{fmt::format("the regular expression is too large: the limit is {} instructions",
                               kMaxRegexSize)};
  }
  if (!regex->ok()) return Failure{"bad regular expression: " + quote(regex->error())};
  if (static_cast<std::size_t>(regex->ProgramSize()) > kMaxRegexSize) {
    return Failure{fmt::format("the regular expression has {} instructions, and the limit is {}",
                               regex->ProgramSize(), kMaxRegexSize)};
  }
  return regex;
}

}  // namespace

Pattern::Pattern(std::string text, std::optional<wamp::Match> match, Regex regex)
    : text_(std::move(text)),
      match_(match),
      regex_(std::move(regex)),
      regex_memory_(regex_ ? listen::regex_memory(text_) : 0) {}

Expected<Pattern, realm::WampError> Pattern::parse(std::string text, std::string_view match,
                                                   const wamp::UriRules& rules) {
  if (match == "regex") {
    auto regex = compile(text, rules.max_length);
    if (!regex) return realm::WampError{realm::error::kInvalidArgument, regex.error().message};
    return Pattern(std::move(text), std::nullopt, std::move(*regex));
  }
  const auto kind = wamp::match_named(match);
  if (!kind) {
    return realm::WampError{realm::error::kInvalidArgument,
                            "match must be prefix, exact, wildcard or regex, not " + quote(match)};
  }
  if (const auto failure = wamp::check_uri(text, rules, *kind)) {
    return realm::WampError{realm::error::kInvalidArgument, "bad pattern: " + failure->message};
  }
  if (wamp::is_reserved(text)) {
    return realm::WampError{realm::error::kInvalidArgument,
                            quote(text) + " is reserved: wamp. and spillway. are the router's"};
  }
  return Pattern(std::move(text), kind, nullptr);
}

std::size_t Pattern::regex_size() const {
  return regex_ ? static_cast<std::size_t>(regex_->ProgramSize()) : 0;
}

bool Pattern::matches(std::string_view topic) const {
  if (wamp::is_reserved(topic)) return false;
  if (match_) return wamp::matches(*match_, text_, topic);
  return re2::RE2::FullMatch({topic.data(), topic.size()}, *regex_);
}

}  // namespace spillway::listen
