#include "cluster/sessions/calls.hpp"

#include "wamp/encoder.hpp"
#include "wamp/options.hpp"

namespace spillway::cluster {

using realm::Session;

Calls::Calls(const Environment& environment, Links& links, const Proxies& proxies)
    : realm_(environment.realm),
      links_(links),
      proxies_(proxies),
      decoder_(realm_.limits().max_nesting) {
  realm_.add_observer(*this);
  links.add_observer(*this);
  links.handle(Record::to_callee, std::bind_front(&Calls::to_callee, this));
  links.handle(Record::to_dealer,
               [this](Link& /*link*/, wire::Reader& fields) { to_dealer(fields); });
}

void Calls::to_callee(Link& link, wire::Reader& fields) {
  const auto callee = fields.get<SessionId>();
  const auto serializer = fields.get<Serializer>();
  auto message = decoder_.decode(serializer, fields.text());
  // It has passed the other node's limits, which may be wider.
  if (!message) return link.send(Record::lost);
  if (auto* invocation = std::get_if<wamp::Invocation>(&*message)) {
    invoke(link, callee, std::move(*invocation));
  } else if (const auto* request = std::get_if<wamp::Interrupt>(&*message)) {
    interrupt({link.member(), request->request}, callee, request->options);
  }
}

void Calls::invoke(Link& link, SessionId callee_id, wamp::Invocation invocation) {
  const Origin origin{link.member(), invocation.request};
  const realm::Refusal unavailable{realm::error::kUnavailable};
  Session* callee = realm_.find(callee_id);
  if (callee == nullptr || callee->remote) return refuse(origin, callee_id, unavailable);

  Invocations& invocations = callees_[callee_id];
  if (const auto known = invocations.own_ids.find(origin); known != invocations.own_ids.end()) {
    invocation.request = known->second;
  } else {
    // A further part of a progressive invocation that has ended.
    if (origin.second <= invocations.latest[origin.first]) return;
    invocations.latest[origin.first] = origin.second;
    if (!serves(*callee, invocation)) return refuse(origin, callee_id, unavailable);
    invocation.request = realm_.dealer().reserve_invocation(*callee);
    invocations.origins.emplace(invocation.request, origin);
    invocations.own_ids.emplace(origin, invocation.request);
  }
  if (const auto refusal = realm_.courier().send(*callee, std::move(invocation))) {
    interrupt(origin, callee_id, {{"mode", "killnowait"}});
    refuse(origin, callee_id, *refusal);
  }
}

// The other node may not know yet that it has unregistered, nor what its authorizer allows.
bool Calls::serves(const Session& callee, const wamp::Invocation& invocation) const {
  const Value* procedure = wamp::find(invocation.details, "procedure");
  return realm_.dealer().registry().is_callee(callee, invocation.registration) &&
         (procedure == nullptr ||
          callee.may(realm::Action::register_, procedure->get_ref<const std::string&>()));
}

void Calls::interrupt(Origin origin, SessionId callee_id, const Value& options) {
  const auto invocations = callees_.find(callee_id);
  if (invocations == callees_.end()) return;
  auto& own_ids = invocations->second.own_ids;
  const auto own_id = own_ids.find(origin);
  if (own_id == own_ids.end()) return;

  Session& callee = *realm_.find(callee_id);
  const auto mode = options.value("mode", std::string());
  if (mode != "skip" && callee.features.call_canceling) {
    realm_.courier().send(callee, wamp::Interrupt{own_id->second, options});
  }
  if (mode == "kill") return;
  invocations->second.origins.erase(own_id->second);
  own_ids.erase(own_id);
}

bool Calls::relay_answer(Session& callee, RequestId invocation, const wamp::Message& answer) {
  const auto invocations = callees_.find(callee.id);
  if (invocations == callees_.end()) return false;
  auto& origins = invocations->second.origins;
  const auto found = origins.find(invocation);
  if (found == origins.end()) return false;

  const Origin origin = found->second;
  wamp::Message renumbered = answer;
  auto* yield = std::get_if<wamp::Yield>(&renumbered);
  (yield != nullptr ? yield->request : std::get<wamp::Error>(renumbered).request) = origin.second;
  send_back(origin.first, callee.id, callee.serializer, renumbered);
  if (yield == nullptr || !wamp::is_set(yield->options, "progress")) {
    origins.erase(found);
    invocations->second.own_ids.erase(origin);
  }
  return true;
}

void Calls::send_back(MemberId member, SessionId callee, Serializer serializer,
                      const wamp::Message& answer) {
  Link* link = links_.find(member);
  if (link == nullptr) return;
  const FrameRef frame = wamp::encode(serializer, answer);
  if (!frame) return link->send(Record::lost);
  link->send(Record::to_dealer, callee, serializer, frame->bytes());
}

void Calls::refuse(Origin origin, SessionId callee, const realm::Refusal& refusal) {
  const auto sentence = wamp::OwnedPayload::from(Value::array({refusal.message}));
  send_back(origin.first, callee, Serializer::msgpack,
            wamp::Error{wamp::Invocation::kType,
                        origin.second,
                        {},
                        refusal.uri,
                        sentence ? sentence->view() : wamp::Payload{}});
}

void Calls::to_dealer(wire::Reader& fields) {
  const auto callee = fields.get<SessionId>();
  const auto serializer = fields.get<Serializer>();
  const Session* proxy = proxies_.find(callee);
  if (proxy == nullptr) return;
  auto answer = decoder_.decode(serializer, fields.text());
  if (answer) return realm_.receive(callee, *answer);
  realm_.dealer().fail_invocations(*proxy, {realm::error::kLimitExceeded, answer.error().message});
}

void Calls::on_leave(Session& session) {
  const auto left = callees_.extract(session.id);
  if (left.empty()) return;
  for (const auto& [origin, own_id] : left.mapped().own_ids) {
    refuse(origin, session.id, {realm::error::kCanceled, "the callee left before it answered"});
  }
}

void Calls::on_link_broken(Link& link, Links::Break /*how*/) {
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

void Calls::on_link_closed(MemberId member) {
  for (auto& [callee, invocations] : callees_) invocations.latest.erase(member);
}

}  // namespace spillway::cluster
