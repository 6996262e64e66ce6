#include "streams/filter.hpp"

#include "base/log.hpp"
#include "realm/realm.hpp"

namespace spillway::streams {

bool covers(const TopicFilter& outer, const TopicFilter& inner) {
  using wamp::Match;
  if (inner.match == Match::prefix && outer.match != Match::prefix) return false;
  return outer.matches(inner.topic);
}

Filter filter_for(const StreamSettings& stream, TopicFilter wanted) {
  if (covers(wanted, stream.topics())) return std::nullopt;
  return wanted;
}

std::optional<Selection> selection_in(const ProcedureCall& call, const StreamSettings& stream) {
  if (!call.has("topic")) {
    if (!call.check(!call.has("match"), "match needs topic")) return std::nullopt;
    return Selection{stream, std::nullopt};
  }
  const auto match = wamp::match_named(call.get<std::string>("match", "exact"));
  if (!call.check(match.has_value(), R"(match must be "exact", "prefix" or "wildcard")")) {
    return std::nullopt;
  }
  TopicFilter wanted{call.get<std::string>("topic"), *match};
  if (const auto failure = wamp::check_uri(wanted.topic, call.realm.uri_rules(), wanted.match)) {
    call.reply.refuse({realm::error::kInvalidUri, "bad topic: " + failure->message});
    return std::nullopt;
  }
  if (!overlaps(stream, wanted.match, wanted.topic)) {
    call.reply.refuse(
        {realm::error::kInvalidArgument,
         fmt::format("{} matches nothing in stream {}, which stores {}", describe_topics(wanted),
                     quote(stream.name), describe_topics(stream.topics()))});
    return std::nullopt;
  }
  return Selection{stream, filter_for(stream, std::move(wanted))};
}

void add_filter_fields(const Filter& filter, Value& fields) {
  if (!filter) return;
  fields["topic"] = filter->topic;
  fields["match"] = wamp::name_of(filter->match);
}

std::string describe_topics(const TopicFilter& topics) {
  const bool is_topic = topics.match == wamp::Match::exact;
  return fmt::format("the {} {}", is_topic ? "topic" : wamp::name_of(topics.match),
                     quote(topics.topic));
}

}  // namespace spillway::streams
