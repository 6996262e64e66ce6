#include "cluster/sessions/call_relay.hpp"

#include "wamp/codec/encoder.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cluster {

using realm::Session;

CallRelay::CallRelay(const Environment& environment, PeerLinks& links,
                     const SessionProxies& proxies)
    : realm_(environment.realm),
      links_(links),
      proxies_(proxies),
      decoder_(realm_.limits().max_nesting) {
  realm_.add_observer(*this);
  links.add_observer(*this);
  links.handle(LinkMessage::to_callee, std::bind_front(&CallRelay::to_callee, this));
  links.handle(LinkMessage::to_dealer,
               [this](PeerLink& /*link*/, wire::Reader& fields) { to_dealer(fields); });
}

void CallRelay::to_callee(PeerLink& link, wire::Reader& fields) {
  const auto callee = fields.get<SessionId>();
  const auto serializer = fields.get_up_to(Serializer::cbor);
  auto message = decoder_.decode(serializer, fields.text());
  // The message passed the sending node's limits, which may be higher than this node's.
  if (!message) return link.send(LinkMessage::lost);
  if (auto* invocation = std::get_if<wamp::Invocation>(&*message)) {
    invoke(link, callee, std::move(*invocation));
  } else if (const auto* request = std::get_if<wamp::Interrupt>(&*message)) {
    interrupt({link.member(), request->request}, callee, request->options);
  }
}

void CallRelay::invoke(PeerLink& link, SessionId callee_id, wamp::Invocation invocation) {
  const Origin origin{link.member(), invocation.request};
  const realm::WampError unavailable{realm::error::kUnavailable};
  Session* callee = realm_.find(callee_id);
  if (callee == nullptr || callee->remote) return refuse(origin, callee_id, unavailable);

  realm::InvocationSlots& slots = realm_.dealer().slots();
  Invocations& invocations = callees_[callee_id];
  if (const auto known = invocations.own_ids.find(origin); known != invocations.own_ids.end()) {
    invocation.request = known->second;
  } else {
    // A late chunk of a progressive invocation that has already ended.
    if (origin.second <= invocations.latest[origin.first]) return;
    invocations.latest[origin.first] = origin.second;
    const realm::Callee* terms = callee_for(*callee, invocation);
    if (terms == nullptr) return refuse(origin, callee_id, unavailable);
    if (!slots.has_room(*terms, invocation.registration)) {
      return refuse(origin, callee_id, unavailable, {{realm::kCalleeBusy, true}});
    }
    invocation.request = realm_.dealer().reserve_invocation(*callee);
    slots.take(*terms, invocation.registration, invocation.request,
               wamp::is_set(invocation.details, "progress"));
    invocations.origins.emplace(invocation.request, origin);
    invocations.own_ids.emplace(origin, invocation.request);
  }
  const RequestId own_id = invocation.request;
  if (const auto refusal = realm_.message_sender().send(*callee, std::move(invocation))) {
    slots.release(callee_id, own_id);
    interrupt(origin, callee_id, {{"mode", "killnowait"}});
    refuse(origin, callee_id, *refusal);
  }
}

// The calling node may not know yet that the callee has unregistered, and does not know what the
// callee's authorizer allows.
const realm::Callee* CallRelay::callee_for(const Session& callee,
                                           const wamp::Invocation& invocation) const {
  const Value* procedure = wamp::find(invocation.details, "procedure");
  if (procedure != nullptr &&
      !callee.may(realm::Action::register_, procedure->get_ref<const std::string&>())) {
    return nullptr;
  }
  return realm_.dealer().registry().find_callee(callee, invocation.registration);
}

void CallRelay::interrupt(Origin origin, SessionId callee_id, const Value& options) {
  const auto invocations = callees_.find(callee_id);
  if (invocations == callees_.end()) return;
  auto& own_ids = invocations->second.own_ids;
  const auto own_id = own_ids.find(origin);
  if (own_id == own_ids.end()) return;

  Session& callee = *realm_.find(callee_id);
  const auto mode = options.value("mode", std::string());
  const bool can_stop = mode != "skip" && callee.features.call_canceling;
  if (can_stop) realm_.message_sender().send(callee, wamp::Interrupt{own_id->second, options});
  if (mode == "kill") return;
  realm_.dealer().slots().abandon(callee_id, own_id->second, can_stop);
  invocations->second.origins.erase(own_id->second);
  own_ids.erase(own_id);
}

bool CallRelay::relay_response(Session& callee, RequestId invocation, const wamp::Message& answer) {
  const auto invocations = callees_.find(callee.id);
  if (invocations == callees_.end()) return false;
  auto& origins = invocations->second.origins;
  const auto found = origins.find(invocation);
  if (found == origins.end()) return false;

  const Origin origin = found->second;
  wamp::Message renumbered = answer;
  auto* yield = std::get_if<wamp::Yield>(&renumbered);
  (yield != nullptr ? yield->request : std::get<wamp::Error>(renumbered).request) = origin.second;
  send_reply(origin.first, callee.id, callee.serializer, renumbered);
  if (yield == nullptr || !wamp::is_set(yield->options, "progress")) {
    realm_.dealer().slots().release(callee.id, invocation);
    origins.erase(found);
    invocations->second.own_ids.erase(origin);
  }
  return true;
}

void CallRelay::send_reply(MemberId member, SessionId callee, Serializer serializer,
                           const wamp::Message& answer) {
  PeerLink* link = links_.find(member);
  if (link == nullptr) return;
  FrameRef frame = wamp::encode(serializer, answer);
  // A JSON callee may have sent NaN, which the JSON codec reads but does not write.
  if (!frame) {
    serializer = Serializer::cbor;
    frame = wamp::encode(serializer, answer);
  }
  if (!frame) return link->send(LinkMessage::lost);
  link->send(LinkMessage::to_dealer, callee, serializer, frame->bytes());
}

void CallRelay::refuse(Origin origin, SessionId callee, const realm::WampError& refusal,
                       Value details) {
  const auto message_args = wamp::OwnedPayload::from(Value::array({refusal.message}));
  send_reply(origin.first, callee, Serializer::msgpack,
             wamp::Error{wamp::Invocation::kType, origin.second, std::move(details), refusal.uri,
                         message_args ? message_args->view() : wamp::Payload{}});
}

void CallRelay::to_dealer(wire::Reader& fields) {
  const auto callee = fields.get<SessionId>();
  const auto serializer = fields.get_up_to(Serializer::cbor);
  const Session* proxy = proxies_.find(callee);
  if (proxy == nullptr) return;
  auto answer = decoder_.decode(serializer, fields.text());
  if (answer) return realm_.receive(callee, *answer);
  realm_.dealer().fail_invocations(*proxy, {realm::error::kLimitExceeded, answer.error().message});
}

void CallRelay::on_leave(Session& session) {
  const auto left = callees_.extract(session.id);
  if (left.empty()) return;
  for (const auto& [origin, own_id] : left.mapped().own_ids) {
    refuse(origin, session.id, {realm::error::kCanceled, "the callee left before it answered"});
  }
}

void CallRelay::on_link_broken(PeerLink& link, PeerLinks::Break /*how*/) {
  for (auto& [callee, invocations] : callees_) {
    for (;;) {
      const auto next = invocations.own_ids.lower_bound({link.member(), RequestId{}});
      if (next == invocations.own_ids.end() || next->first.first != link.member()) break;
      const Origin origin = next->first;
      interrupt(origin, callee, {{"mode", "killnowait"}});
      refuse(origin, callee,
             {realm::error::kClusterUnavailable, "the link to the callee's node has failed"});
    }
  }
}

void CallRelay::on_link_closed(MemberId member) {
  for (auto& [callee, invocations] : callees_) invocations.latest.erase(member);
}

}  // namespace spillway::cluster
