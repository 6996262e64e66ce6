#include "streams/settings.hpp"

#include <algorithm>
#include <boost/algorithm/string.hpp>

namespace spillway::streams {
namespace {

using wamp::Match;

bool agree(std::string_view a, std::string_view b) { return a.empty() || b.empty() || a == b; }

bool wildcard_overlaps(std::string_view wildcard, Match match, std::string_view pattern) {
  std::vector<std::string> ours, theirs;
  boost::split(ours, wildcard, boost::is_any_of("."));
  boost::split(theirs, pattern, boost::is_any_of("."));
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

}  // namespace spillway::streams
