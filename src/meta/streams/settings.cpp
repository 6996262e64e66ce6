#include "meta/streams/settings.hpp"

#include <algorithm>

namespace spillway::meta::streams {
namespace {

using wamp::Match;

std::vector<std::string_view> components_of(std::string_view pattern) {
  std::vector<std::string_view> components;
  for (auto dot = pattern.find('.'); dot != std::string_view::npos; dot = pattern.find('.')) {
    components.push_back(pattern.substr(0, dot));
    pattern.remove_prefix(dot + 1);
  }
  components.push_back(pattern);
  return components;
}

bool agree(std::string_view a, std::string_view b) { return a.empty() || b.empty() || a == b; }

bool wildcard_overlaps(std::string_view wildcard, Match match, std::string_view pattern) {
  const auto ours = components_of(wildcard);
  const auto theirs = components_of(pattern);
  if (match == Match::wildcard) {
    return std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(), agree);
  }
  if (theirs.size() > ours.size()) return false;
  // A prefix may end inside a component.
  const std::string_view last = ours[theirs.size() - 1];
  return std::equal(theirs.begin(), theirs.end() - 1, ours.begin(), agree) &&
         (last.empty() || last.starts_with(theirs.back()));
}

}  // namespace

bool overlaps(const StreamSettings& stream, Match match, std::string_view pattern) {
  if (match == Match::exact) return wamp::matches(stream.match, stream.topic, pattern);
  if (stream.match == Match::exact) return wamp::matches(match, pattern, stream.topic);
  if (stream.match == Match::wildcard) return wildcard_overlaps(stream.topic, match, pattern);
  if (match == Match::wildcard) return wildcard_overlaps(pattern, stream.match, stream.topic);
  return pattern.starts_with(stream.topic) || stream.topic.starts_with(pattern);
}

}  // namespace spillway::meta::streams
