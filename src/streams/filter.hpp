// The arguments `topic` and `match`, which select some of a stream's events. Called on the realm's
// thread.
#pragma once

#include <optional>

#include "streams/common.hpp"
#include "streams/settings.hpp"

namespace spillway::streams {

inline constexpr realm::Parameter kTopicParameter = optional("topic", Type::text);
inline constexpr realm::Parameter kMatchParameter = optional("match", Type::text);

// Whether `outer` matches every topic that `inner` does.
bool covers(const TopicFilter& outer, const TopicFilter& inner);

// Drops a filter that leaves out none of the stream's events.
Filter filter_for(const StreamSettings& stream, TopicFilter wanted);

// The events that a call asks for.
struct Selection {
  const StreamSettings& stream;
  Filter filter;
};

// Reads `topic` and `match`. Sends ERROR and returns nullopt if they are invalid, or if they match
// no topic of the stream.
std::optional<Selection> selection_in(const ProcedureCall& call, const StreamSettings& stream);

// Adds `topic` and `match` to a dictionary, if there is a filter.
void add_filter_fields(const Filter& filter, Value& fields);

// For an error's message.
std::string describe_topics(const TopicFilter& topics);

}  // namespace spillway::streams
