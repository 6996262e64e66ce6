#include "streams/append_api.hpp"

#include "base/log.hpp"
#include "realm/forwarded_options.hpp"
#include "wamp/messages/random_id.hpp"

namespace spillway::streams {
namespace {

using store::AppendResult;

std::function<bool()> lease_check_for(const Realm& realm, SessionId publisher,
                                      std::string_view topic) {
  return realm.cluster_hooks() != nullptr ? realm.cluster_hooks()->lease_check_for(publisher, topic)
                                          : nullptr;
}

}  // namespace

AppendApi::AppendApi(Context& context) : context_(context) {
  context.add_procedure(
      {"spillway.stream.append",
       Scope::realm,
       {required("topic", Type::text), optional("args", Type::args),
        optional("kwargs", Type::kwargs), optional("key", Type::text).within(1, kMaxKeyLength),
        optional("expected_sequence", Type::count)},
       std::bind_front(&AppendApi::append, this)});
}

std::string_view AppendApi::stream_of(std::string_view topic) const {
  const StreamSettings* stream = context_.stream_of(topic);
  return stream != nullptr ? std::string_view(stream->name) : std::string_view();
}

void AppendApi::record(const realm::Publication& publication, Session* publisher,
                       std::optional<RequestId> acknowledge) {
  store_publication(publication, publisher, acknowledge, std::nullopt, {});
}

void AppendApi::record_once(const realm::Publication& publication, Session& publisher,
                            RequestId request, std::string key, OnStored on_stored) {
  store_publication(publication, &publisher, request, std::move(key), std::move(on_stored));
}

void AppendApi::store_publication(const realm::Publication& publication, Session* publisher,
                                  std::optional<RequestId> acknowledge,
                                  std::optional<std::string> key, OnStored on_stored) {
  const SessionId sender = publisher != nullptr ? publisher->id : SessionId{};
  auto callback = [this, sender, acknowledge, stream = publication.stream, id = publication.id,
                   on_stored = std::move(on_stored)](const Expected<AppendResult>& result) {
    std::optional<WampError> refusal;
    if (!result) {
      refusal = context_.report(result.error(), {{"stream", stream}, {"publication", id}});
    } else if (on_stored && result->outcome != AppendResult::Outcome::duplicate) {
      refusal = on_stored();
    }
    if (Session* session = acknowledge ? context_.realm.find(sender) : nullptr) {
      realm::MessageSender& message_sender = context_.realm.message_sender();
      if (refusal) {
        message_sender.refuse(*session, wamp::Publish::kType, *acknowledge, *refusal);
      } else {
        message_sender.send(*session, wamp::Published{*acknowledge, id});
      }
    }
    context_.limiter.end_publication(sender);
  };
  context_.append(std::string(publication.stream),
                  {.publication = publication.id,
                   .time = context_.timestamp(),
                   .topic = std::string(publication.topic),
                   .payload = wamp::OwnedPayload(publication.payload),
                   .attributes = context_.visibility.attributes_of(publication)},
                  {.key = std::move(key),
                   .lease_check = lease_check_for(context_.realm, sender, publication.topic)},
                  std::move(callback));
  if (publisher == nullptr) return;
  context_.limiter.begin_publication(*publisher);
  context_.throttle(*publisher);
}

void AppendApi::append(const ProcedureCall& call) {
  const auto topic = call.get<std::string>("topic");
  const auto allow = call.permits(Action::publish, topic);
  if (!allow) return;
  const StreamSettings* stream = context_.stream_of(topic);
  if (stream == nullptr)
    return call.reply.refuse({kNoSuchStream, "no stream stores " + quote(topic)});

  store::AppendConditions conditions{
      .expected_last = call.find<Sequence>("expected_sequence"),
      .lease_check = lease_check_for(call.realm, call.caller.id, topic)};
  // The prefix keeps a client's keys apart from those of fired schedules.
  if (call.has("key")) conditions.key = "append " + call.get<std::string>("key");
  Value details;
  if (allow->disclose) realm::disclose(call.caller, "publisher", details);
  Event event{.publication = wamp::random_id<PublicationId>(),
              .time = context_.timestamp(),
              .topic = topic,
              .payload = wamp::OwnedPayload(call.event),
              .attributes = context_.visibility.attributes_of({.details = details})};

  auto callback = [this, reply = call.reply, caller = call.caller.id, stream, event,
                   details](const Expected<AppendResult>& result) {
    if (!result) {
      return reply.refuse(context_.report(
          result.error(), {{"stream", stream->name}, {"publication", event.publication}}));
    }
    if (result->outcome == AppendResult::Outcome::conflict) {
      return reply.refuse({kConflict, fmt::format("the last sequence of stream {} is {}",
                                                  quote(stream->name), result->sequence)});
    }
    const bool duplicate = result->outcome == AppendResult::Outcome::duplicate;
    if (!duplicate) {
      context_.realm.broker().route({.id = event.publication,
                                     .topic = event.topic,
                                     .payload = event.payload.view(),
                                     .details = details,
                                     .stream = stream->name,
                                     .publisher = caller});
    }
    reply.result(
        {{"stream", stream->name}, {"sequence", result->sequence}, {"duplicate", duplicate}});
  };
  context_.append(stream->name, std::move(event), std::move(conditions),
                  context_.as_call<AppendResult>(call.caller.id, std::move(callback)));
  context_.throttle(call.caller);
}

}  // namespace spillway::streams
