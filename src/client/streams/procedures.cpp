#include "client/streams/procedures.hpp"

#include <utility>

#include "client/errors.hpp"
#include "client/session.hpp"

namespace spillway::client {

std::weak_ptr<Client::Impl> session_of(const Client& client) {
  return Client::Impl::of(client).weak_from_this();
}

std::shared_ptr<Client::Impl> live_session(const std::weak_ptr<Client::Impl>& session) {
  auto live = session.lock();
  if (!live) throw session_ended();
  return live;
}

Value call_for_value(const std::weak_ptr<Client::Impl>& session, std::string_view procedure,
                     const Value& args, const Value& kwargs) {
  const auto live = live_session(session);
  const auto request = live->new_request();
  live->call(request, procedure, args, kwargs, {});
  return live->await(*request).result.value();
}

Value event_arguments(std::string_view topic, const Value& args, const Value& kwargs) {
  Value arguments = Value::array({topic, Value::array(), Value::object()});
  if (args.is_array()) {
    arguments[1] = args;
  } else if (!args.is_null()) {
    arguments[1].push_back(args);
  }
  if (!kwargs.is_null()) arguments[2] = kwargs;
  return arguments;
}

Value filter_arguments(const std::string& topic, Match match) {
  if (topic.empty()) return Value::object();
  return {{"topic", topic}, {"match", name_of(match)}};
}

QueueStats queue_stats_from(std::string queue, const Value& counts) {
  return {std::move(queue), counts.at("pending").get<std::uint64_t>(),
          counts.at("in_flight").get<std::uint64_t>(), counts.at("dead").get<std::uint64_t>()};
}

std::string_view name_of(Match match) {
  if (match == Match::prefix) return "prefix";
  return match == Match::wildcard ? "wildcard" : "exact";
}

Match match_named(std::string_view name) {
  if (name == "prefix") return Match::prefix;
  return name == "wildcard" ? Match::wildcard : Match::exact;
}

}  // namespace spillway::client
