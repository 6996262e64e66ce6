// What the typed classes share in calling the router's procedures. Any thread may call these.
#pragma once

#include <cstdint>
#include <memory>
#include <spillway/streams.hpp>
#include <string>
#include <string_view>

namespace spillway::client {

inline constexpr std::string_view kAppend = "spillway.stream.append";
// The most queues that a stream can have.
inline constexpr std::uint64_t kAllQueues = 1024;

std::weak_ptr<Client::Impl> session_of(const Client& client);
// Throws Error if the client is gone.
std::shared_ptr<Client::Impl> live_session(const std::weak_ptr<Client::Impl>& session);

// Waits for the procedure's first result, or throws Error.
Value call_for_value(const std::weak_ptr<Client::Impl>& session, std::string_view procedure,
                     const Value& args, const Value& kwargs = {});

// The list `[topic, args, kwargs]`, with which an append and a schedule begin.
Value event_arguments(std::string_view topic, const Value& args, const Value& kwargs);
// The keywords `topic` and `match`, or none for an empty topic.
Value filter_arguments(const std::string& topic, Match match);

QueueStats queue_stats_from(std::string queue, const Value& counts);

std::string_view name_of(Match match);
// Any other name is `exact`.
Match match_named(std::string_view name);

}  // namespace spillway::client
