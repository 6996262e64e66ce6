#include "meta/streams/appends.hpp"

#include "meta/streams/arguments.hpp"
#include "policy/log.hpp"
#include "realm/forwarded_options.hpp"
#include "wamp/random_id.hpp"

namespace spillway::meta::streams {
namespace {

using store::streams::Appended;

std::function<bool()> tenure_of(const Realm& realm, SessionId publisher, std::string_view topic) {
  return realm.federation() != nullptr ? realm.federation()->tenure_of(publisher, topic) : nullptr;
}

}  // namespace

Appends::Appends(Context& context) : context_(context) {
  context.add_procedure({"spillway.stream.append",
                         Scope::realm,
                         {required("topic", Type::text), optional("args", Type::list),
                          optional("kwargs", Type::dictionary), optional("key", Type::text),
                          optional("expected_sequence", Type::count)},
                         std::bind_front(&Appends::append, this)});
}

std::string_view Appends::stream_of(std::string_view topic) const {
  const StreamSettings* stream = context_.stream_of(topic);
  return stream != nullptr ? std::string_view(stream->name) : std::string_view();
}

void Appends::record(const realm::Publication& publication, Session* publisher,
                     std::optional<RequestId> acknowledge) {
  const SessionId sender = publisher != nullptr ? publisher->id : SessionId{};
  const auto answer = [this, sender, acknowledge, stream = publication.stream,
                       id = publication.id](const Expected<Appended>& result) {
    Session* session = acknowledge ? context_.realm.find(sender) : nullptr;
    realm::Courier& courier = context_.realm.courier();
    if (result) {
      if (session != nullptr) courier.send(*session, wamp::Published{*acknowledge, id});
      return;
    }
    const Refusal refusal =
        context_.report(result.error(), {{"stream", stream}, {"publication", id}});
    if (session != nullptr) courier.refuse(*session, wamp::Publish::kType, *acknowledge, refusal);
  };
  context_.store.append(std::string(publication.stream),
                        {.publication = publication.id,
                         .time = context_.stamp(),
                         .topic = std::string(publication.topic),
                         .payload = wamp::OwnedPayload(publication.payload),
                         .attributes = context_.readers.attributes_of(publication)},
                        {.tenure = tenure_of(context_.realm, sender, publication.topic)}, answer);
  if (publisher != nullptr) context_.pace(*publisher);
}

void Appends::append(const ProcedureCall& call) {
  const auto topic = call.get<std::string>("topic");
  if (!check_length(call, "key", kLongestKey)) return;
  const auto allow = call.permits(Action::publish, topic);
  if (!allow) return;
  const StreamSettings* stream = context_.stream_of(topic);
  if (stream == nullptr)
    return call.reply.refuse({kNoSuchStream, "no stream stores " + quote(topic)});
  auto payload = payload_in(call);
  if (!payload) return;

  store::streams::Conditions conditions{.expected_last = given<Sequence>(call, "expected_sequence"),
                                        .tenure = tenure_of(call.realm, call.caller.id, topic)};
  // The prefix keeps a client's keys apart from those of fired schedules.
  if (call.has("key")) conditions.key = "append " + call.get<std::string>("key");
  Value details;
  if (allow->disclose) realm::disclose(call.caller, "publisher", details);
  Event event{.publication = wamp::random_id<PublicationId>(),
              .time = context_.stamp(),
              .topic = topic,
              .payload = std::move(*payload),
              .attributes = context_.readers.attributes_of({.details = details})};

  auto answer = [this, reply = call.reply, caller = call.caller.id, stream, event,
                 details](const Expected<Appended>& result) {
    if (!result) {
      return reply.refuse(context_.report(
          result.error(), {{"stream", stream->name}, {"publication", event.publication}}));
    }
    if (result->outcome == Appended::Outcome::conflict) {
      return reply.refuse({kConflict, fmt::format("the last sequence of stream {} is {}",
                                                  quote(stream->name), result->sequence)});
    }
    const bool duplicate = result->outcome == Appended::Outcome::duplicate;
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
  context_.store.append(stream->name, std::move(event), std::move(conditions), std::move(answer));
  context_.pace(call.caller);
}

}  // namespace spillway::meta::streams
