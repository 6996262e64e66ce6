#include "streams/access.hpp"

#include <initializer_list>

#include "base/log.hpp"

namespace spillway::streams {
namespace {

using realm::Decision;

bool is_refusal(const Decision& decision) { return std::holds_alternative<WampError>(decision); }

std::optional<WampError> first_refusal(std::initializer_list<Decision> decisions) {
  for (const Decision& decision : decisions) {
    if (is_refusal(decision)) return std::get<WampError>(decision);
  }
  return std::nullopt;
}

Decision allow_if(bool is_allowed) {
  if (is_allowed) return realm::Allow{};
  return WampError{realm::error::kNotAuthorized, "this session does not have that right"};
}

Decision ask_filters(Realm& realm, Session& session, Action action, const TopicFilter& uri) {
  Value options;
  if (uri.match != wamp::Match::exact) options["match"] = wamp::name_of(uri.match);
  return realm.permit(session, {action, uri.topic, uri.match, options, /*for_procedure=*/true});
}

}  // namespace

Access Access::of_caller(const ProcedureCall& call) {
  return {call.caller, std::bind_front(ask_filters, std::ref(call.realm), std::ref(call.caller))};
}

Access Access::of_session(Realm& realm, Session& session) {
  return {session, [&realm, &session](Action action, const TopicFilter& uri) {
            Decision decision = ask_filters(realm, session, action, uri);
            if (!std::holds_alternative<realm::Defer>(decision)) return decision;
            // An authorizer's approval of a call is not kept.
            return allow_if(action == Action::call || session.may(action, uri.topic));
          }};
}

Access Access::after_change(const Session& session, const realm::IsLost& is_lost) {
  return {session, [&is_lost](Action action, const TopicFilter& uri) {
            return allow_if(!is_lost(action, uri.topic, uri.match));
          }};
}

Decision Access::to_call(std::string_view procedure) const {
  return ask_(Action::call, {std::string(procedure)});
}

Decision Access::to_read(const Selection& events) const {
  const TopicFilter stored = events.stream.topics();
  Decision decision = ask_(Action::subscribe, events.filter.value_or(stored));
  if (!is_refusal(decision) || !events.filter || covers(stored, *events.filter)) return decision;
  // The part of the filter that lies outside the stream needs no right.
  Decision for_stream = ask_(Action::subscribe, stored);
  return is_refusal(for_stream) ? decision : for_stream;
}

Decision Access::to_name_queue(const StreamSettings& stream, const std::string& queue) const {
  const auto is_listed = session_.rights ? session_.rights->allow_queue(queue) : std::nullopt;
  Decision decision = is_listed ? allow_if(*is_listed) : ask_(Action::subscribe, stream.topics());
  auto* refusal = std::get_if<WampError>(&decision);
  if (refusal != nullptr && refusal->uri == realm::error::kNotAuthorized) {
    refusal->message = fmt::format(
        "the role {} may not use queue {}: {}", quote(session_.identity.authrole), quote(queue),
        is_listed ? "it is not among the role's queues"
                  : "that takes the key queues, or the right to subscribe to the whole stream");
  }
  return decision;
}

std::optional<WampError> Access::refusal_to_follow(const Selection& events) const {
  return first_refusal({to_call(kFollow), to_read(events)});
}

std::optional<WampError> Access::refusal_to_join(const Selection& events,
                                                 const std::string& queue) const {
  return first_refusal({to_call(kJoin), to_name_queue(events.stream, queue), to_read(events)});
}

bool Access::may_manage(const Selection& events, const std::string& queue) const {
  return !is_refusal(to_name_queue(events.stream, queue)) && !is_refusal(to_read(events));
}

bool enforce(const ProcedureCall& call, const Decision& decision) {
  call.must_wait = std::holds_alternative<realm::Defer>(decision);
  if (is_refusal(decision)) call.reply.refuse(std::get<WampError>(decision));
  return std::holds_alternative<realm::Allow>(decision);
}

}  // namespace spillway::streams
