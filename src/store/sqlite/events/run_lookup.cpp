#include "store/sqlite/events/run_lookup.hpp"

#include "base/log.hpp"

namespace spillway::store::sqlite {
namespace {

std::string literal_prefix_of(const TopicFilter& filter) {
  if (filter.match != wamp::Match::wildcard) return filter.topic;
  if (filter.topic.starts_with('.')) return {};
  const std::size_t empty = filter.topic.find("..");
  return empty == std::string::npos ? filter.topic : filter.topic.substr(0, empty + 1);
}

// A text such that no topic between `topic` and it matches the wildcard pattern. It may be empty.
std::string skip_mismatches(std::string_view pattern, std::string_view topic) {
  for (std::size_t at = 0;; ++at, pattern.remove_prefix(1)) {
    const std::string_view rest = topic.substr(at);
    const std::string_view wanted = wamp::first_component(pattern);
    const std::string_view found = wamp::first_component(rest);
    if (!wanted.empty() && wanted != found) {
      std::string parent(topic.substr(0, at));
      if (rest < wanted) return parent += wanted;
      if (parent.empty() || rest.starts_with(wanted)) return {};
      ++parent.back();  // past all that begins with it
      return parent;
    }
    pattern.remove_prefix(wanted.size());
    at += found.size();
    if (pattern.empty() || at == topic.size()) return {};
  }
}

}  // namespace

RunLookup::RunLookup(const TopicFilter& filter, IndexRun run, SequenceRange wanted)
    : range(intersection(wanted, run.range)),
      filter_(filter),
      prefix_(literal_prefix_of(filter)),
      chunk_(run),
      key_(index_key(prefix_, range.first)) {}

void RunLookup::step(Database& database, std::vector<Sequence>& found) {
  if (!chunk_.load(database, key_)) {
    state_ = State::damaged;
    // The top bit keeps runs apart from the positions of events.
    if (database.note_damage(run_id() | std::uint64_t{1} << 63U)) {
      spdlog::warn("the topic index in {} is damaged, so events {} to {} of a stream are scanned",
                   database.file_name(), chunk_.run().range.first, chunk_.run().range.last);
    }
    return;
  }
  if (steps_++ == 0 && chunk_.run_has_unknown_topics()) {
    key_ = index_key(kUnknownTopic, range.first);
    return;
  }
  while (chunk_.next_topic()) {
    if (selects(chunk_.topic())) {
      for (Sequence sequence = chunk_.next_sequence(); sequence != 0 && sequence <= range.last;
           sequence = chunk_.next_sequence()) {
        if (sequence >= range.first) found.push_back(sequence);
      }
    } else if (is_past_all_matches(chunk_.topic())) {
      state_ = State::done;
      return;
    }
  }
  if (chunk_.is_last_chunk()) state_ = State::done;
  key_ = key_after_chunk();
}

bool RunLookup::selects(std::string_view topic) const {
  return topic == kUnknownTopic || filter_.matches(topic);
}

bool RunLookup::is_past_all_matches(std::string_view topic) const {
  return topic > prefix_ && (filter_.match == wamp::Match::exact || !topic.starts_with(prefix_));
}

std::string RunLookup::key_after_chunk() const {
  const std::string& topic = chunk_.topic();
  if (selects(topic) && chunk_.key() < index_key(topic, range.last))
    return std::max(chunk_.next_key(), index_key(topic, range.first));
  const bool may_skip = filter_.match == wamp::Match::wildcard;
  return std::max({topic + '\1', index_key(prefix_, range.first),
                   may_skip ? skip_mismatches(filter_.topic, topic) : std::string()});
}

}  // namespace spillway::store::sqlite
