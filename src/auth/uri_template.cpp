#include "auth/uri_template.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace spillway::auth {
namespace {

// A claim's name may have dots.
std::string_view leading_component(std::string_view text) {
  const std::size_t end = text.starts_with(kClaimPlaceholderStart) ? text.find('}') : 0;
  return text.substr(0, text.find('.', end));
}

bool is_one_placeholder(std::string_view component) {
  if (!component.starts_with(kClaimPlaceholderStart)) return component == kAuthidPlaceholder;
  const std::string_view rest = component.substr(kClaimPlaceholderStart.size());
  return rest.size() > 1 && rest.back() == '}' && rest.find_first_of("{}") == rest.size() - 1;
}

}  // namespace

Expected<UriTemplate> UriTemplate::parse(std::string_view text, wamp::Match match) {
  UriTemplate parsed;
  parsed.match_ = match;
  for (std::string_view rest = text;; rest.remove_prefix(1)) {
    const std::string_view component = leading_component(rest);
    const bool is_placeholder = is_one_placeholder(component);
    if (!is_placeholder && has_placeholder(rest.substr(0, component.size() + 1))) {
      return Failure{fmt::format(
          "in {}, {{authid}} and {{claims.NAME}} must each be a whole component between dots",
          quote(text))};
    }
    parsed.components_.push_back({std::string(component), is_placeholder});
    rest.remove_prefix(component.size());
    if (rest.empty()) return parsed;
  }
}

std::vector<std::string> UriTemplate::placeholders() const {
  std::vector<std::string> found;
  for (const Component& component : components_) {
    if (component.is_placeholder) found.push_back(component.text);
  }
  return found;
}

std::string UriTemplate::example() const {
  std::string uri;
  for (const Component& component : components_) {
    uri.append(component.is_placeholder ? "value" : component.text).push_back('.');
  }
  uri.pop_back();
  return uri;
}

std::optional<std::size_t> UriTemplate::match(std::string_view uri, bool is_prefix,
                                              const PlaceholderValues& values) const {
  for (std::size_t index = 0, at = 0;; ++index, ++at) {
    const Component& wanted = components_[index];
    const std::string_view found = wamp::first_component(uri.substr(at));
    if (is_open_ended(index)) {
      return found.starts_with(wanted.text) ? std::optional(at + wanted.text.size()) : std::nullopt;
    }
    at += found.size();
    const bool has_ended = at == uri.size();
    if (wanted.is_placeholder) {
      const auto& members = values.at(wanted.text);
      if ((is_prefix && has_ended) || !std::binary_search(members.begin(), members.end(), found)) {
        return std::nullopt;
      }
    } else if (found != wanted.text && !matches_any_text(wanted)) {
      return std::nullopt;
    }
    if (index + 1 == components_.size()) {
      return has_ended || match_ == wamp::Match::prefix ? std::optional(at) : std::nullopt;
    }
    if (has_ended) return std::nullopt;
  }
}

bool UriTemplate::may_override(const UriTemplate& other) const {
  if (!may_overlap(other)) return false;
  if (match_ != other.match_) {
    return match_ == wamp::Match::exact || other.match_ == wamp::Match::prefix;
  }
  if (match_ == wamp::Match::exact) return false;
  if (match_ == wamp::Match::wildcard) {
    return wildcard_specificity(example()) > wildcard_specificity(other.example());
  }
  if (components_.size() != other.components_.size()) {
    return components_.size() > other.components_.size();
  }
  const Component& own = components_.back();
  const Component& theirs = other.components_.back();
  return !theirs.is_placeholder && (own.is_placeholder || own.text.size() > theirs.text.size());
}

bool UriTemplate::may_overlap(const UriTemplate& other) const {
  // As in PermissionIndex, only a permission that names wamp. or spillway. applies there.
  if (wamp::is_reserved(example()) != wamp::is_reserved(other.example())) return false;
  const UriTemplate& shorter = components_.size() < other.components_.size() ? *this : other;
  if (components_.size() != other.components_.size() && shorter.match_ != wamp::Match::prefix) {
    return false;
  }
  for (std::size_t index = 0; index < shorter.components_.size(); ++index) {
    const Component& own = components_[index];
    const Component& theirs = other.components_[index];
    const bool may_be_equal = own.text == theirs.text || matches_any_text(own) ||
                              other.matches_any_text(theirs) ||
                              (is_open_ended(index) && theirs.text.starts_with(own.text)) ||
                              (other.is_open_ended(index) && own.text.starts_with(theirs.text));
    if (!may_be_equal) return false;
  }
  return true;
}

bool UriTemplate::matches_any_text(const Component& component) const {
  return component.is_placeholder || (match_ == wamp::Match::wildcard && component.text.empty());
}

// A prefix may end inside a component, but not inside a value: "al" must not get "alice".
bool UriTemplate::is_open_ended(std::size_t index) const {
  return match_ == wamp::Match::prefix && index + 1 == components_.size() &&
         !components_[index].is_placeholder;
}

std::string wildcard_specificity(std::string_view pattern) {
  std::string digits;
  for (;; pattern.remove_prefix(1)) {
    const std::size_t length = wamp::first_component(pattern).size();
    digits.push_back(length == 0 ? '0' : '1');
    pattern.remove_prefix(length);
    if (pattern.empty()) return digits;
  }
}

}  // namespace spillway::auth
