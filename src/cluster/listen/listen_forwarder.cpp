#include "cluster/listen/listen_forwarder.hpp"

#include "wamp/codec/encoder.hpp"

namespace spillway::cluster {
namespace {

constexpr std::string_view kAccept = "spillway.listen.accept";
constexpr std::string_view kReject = "spillway.listen.reject";

}  // namespace

using realm::ProcedureCall;

ListenForwarder::ListenForwarder(const Environment& environment, const Dependencies& deps)
    : environment_(environment), deps_(deps) {
  deps.membership.add_observer(*this);
  deps.links.add_observer(*this);
  deps.leader_channel.set_handler(LinkMessage::from_leader,
                                  std::bind_front(&ListenForwarder::on_leader_message, this));
}

bool ListenForwarder::refuse_if_cut_off(const realm::Reply& reply) const {
  const auto error = deps_.membership.error();
  if (error) {
    reply.refuse(
        {realm::error::kClusterUnavailable, "listen needs the cluster: " + error->message});
  }
  return error.has_value();
}

void ListenForwarder::start(const ProcedureCall& call, listen::Pattern pattern,
                            const std::string& group, const listen::ListenOptions& terms) {
  if (const auto refusal = check_start(call.realm.broker(), deps_.settings, call.caller, pattern,
                                       terms, deps_.local_ownership.patterns_of(call.caller.id))) {
    return call.reply.refuse(*refusal);
  }
  if (refuse_if_cut_off(call.reply)) return;
  // The time orders the listeners of all nodes by age, and the member id keeps their ids distinct.
  constexpr std::uint64_t kSpread = 1000;
  last_listener_ = std::max(last_listener_ + 1, environment_.time_of_day() / kSpread);
  const ListenerRecord listener{
      call.caller.id,
      ListenerId{last_listener_ * kSpread + number(deps_.membership.self()) % kSpread},
      pattern.text(),
      std::string(pattern.match_name()),
      group,
      terms.heartbeat ? terms.heartbeat->count() : 0,
      terms.capacity.value_or(0),
      terms.standing};
  deps_.local_ownership.add_listener(listener, std::move(pattern));
  deps_.barrier.hold(call.caller);
  deps_.barrier.propose(call.caller, {StateEntry::Verb::add, listener});
  call.reply.result(listener.listener);
}

void ListenForwarder::delete_topic(const ProcedureCall& call, const std::string& topic) {
  if (refuse_if_cut_off(call.reply)) return;
  deps_.barrier.hold(call.caller);
  deps_.barrier.propose(call.caller, {StateEntry::Verb::add, DeletedTopic{topic}});
  call.reply.done();
}

void ListenForwarder::forward_call(std::string_view uri, const ProcedureCall& call,
                                   Handler /*handler*/) {
  if (refuse_if_cut_off(call.reply)) return;
  const RequestId request = call_leader(call.caller.id, uri, call.arguments, call.reply);
  if (uri != kAccept) return;
  const auto offer = call.get<OfferId>("offer");
  if (!accepts_.try_emplace({call.caller.id, offer}, request).second) return;
  pending_.at(request).accepted_offer = offer;
  deps_.local_ownership.begin_accept(call.caller.id);
}

std::vector<listen::Owner> ListenForwarder::owners_of(std::string_view topic) const {
  std::vector<listen::Owner> owners;
  if (!deps_.membership.holds_lease()) return owners;
  for (const auto* owned : deps_.membership.state().all<Ownership>(keys_of_owners(topic))) {
    owners.push_back({owned->group, owned->session, owned->listener, owned->epoch});
  }
  return owners;
}

RequestId ListenForwarder::call_leader(SessionId session, std::string_view uri,
                                       const Value& arguments, std::optional<realm::Reply> reply) {
  last_request_ = next_id(last_request_);
  const auto payload = wamp::OwnedPayload::from({}, arguments).value();
  send_to_leader(
      pending_[last_request_] = {
          session,
          wamp::encode(Serializer::msgpack, wamp::Call{last_request_, {}, uri, payload.view()}),
          reply});
  return last_request_;
}

void ListenForwarder::send_to_leader(const Pending& pending) {
  if (const Leader* leader = deps_.membership.state().find(Leader{})) {
    deps_.leader_channel.send(leader->member, LinkMessage::to_leader, pending.session,
                              pending.call);
  }
}

std::optional<realm::Reply> ListenForwarder::complete(RequestId request) {
  const auto completed = pending_.extract(request);
  if (completed.empty()) return std::nullopt;
  const Pending& pending = completed.mapped();
  if (pending.accepted_offer) {
    accepts_.erase({pending.session, *pending.accepted_offer});
    deps_.local_ownership.end_accept(pending.session);
  }
  return pending.reply;
}

void ListenForwarder::on_added(const Record& record) {
  if (const auto* ownership = std::get_if<Ownership>(&record)) return on_ownership(*ownership);
  if (!std::holds_alternative<Leader>(record)) return;
  for (const auto& [request, pending] : pending_) send_to_leader(pending);
}

// An accept is answered from the log, and not by the leader, so that the new owner is told even if
// the leader dies now.
void ListenForwarder::on_ownership(const Ownership& ownership) {
  const SessionRecord* owner = deps_.membership.state().find(SessionRecord{ownership.session});
  if (owner->member != deps_.membership.self()) return;
  const auto accept = accepts_.find({ownership.session, ownership.offer});
  if (accept == accepts_.end() || environment_.realm.find(ownership.session) == nullptr) {
    return void(deps_.membership.remove(ownership));
  }
  deps_.local_ownership.add_ownership(ownership);
  if (const auto reply = complete(accept->second)) reply->result(ownership.epoch);
}

void ListenForwarder::on_removed(const Record& record, Removal /*removal*/) {
  const auto* session = std::get_if<SessionRecord>(&record);
  if (session == nullptr || session->member != deps_.membership.self()) return;
  std::vector<RequestId> unanswerable;
  for (const auto& [request, pending] : pending_) {
    if (pending.session == session->session) unanswerable.push_back(request);
  }
  for (const RequestId request : unanswerable) complete(request);
}

void ListenForwarder::on_lease_changed() {
  if (deps_.membership.holds_lease()) return;
  while (!pending_.empty()) {
    if (const auto reply = complete(pending_.begin()->first)) refuse_if_cut_off(*reply);
  }
}

void ListenForwarder::on_link_broken(PeerLink& link, PeerLinks::Break how) {
  const Leader* leader = deps_.membership.state().find(Leader{});
  if (how == PeerLinks::Break::silence || leader == nullptr || leader->member != link.member())
    return;
  for (const auto& [request, pending] : pending_) send_to_leader(pending);
}

void ListenForwarder::on_leader_message(SessionId session, const wamp::Message& message) {
  if (const auto* offer = std::get_if<wamp::Event>(&message)) {
    on_offer(session, offer->payload);
  } else if (const auto* result = std::get_if<wamp::Result>(&message)) {
    if (const auto reply = complete(result->request)) reply->result_with(result->payload);
  } else if (const auto* error = std::get_if<wamp::Error>(&message)) {
    const auto error_args = wamp::to_arguments(error->payload);
    const bool has_message = error_args && !error_args->args.empty();
    if (const auto reply = complete(error->request)) {
      reply->refuse({error->error, has_message ? error_args->args[0].get<std::string>() : ""});
    }
  }
}

// The leader does not know what an authorizer has allowed the session, so that is checked here.
void ListenForwarder::on_offer(SessionId id, const wamp::Payload& payload) {
  realm::Session* session = environment_.realm.find(id);
  if (session == nullptr || !deps_.membership.holds_lease()) return;
  if (session->rights) {
    const Value offer = wamp::to_arguments(payload).value().args.at(0);
    if (!session->may(realm::Action::publish, offer.at("topic").get<std::string>())) {
      return void(
          call_leader(id, kReject, {{"offer", offer.at("offer")}, {"reason", "unsupported"}}, {}));
    }
  }
  environment_.realm.broker().publish_meta_to(*session, listen::kOnOffer, payload);
}

}  // namespace spillway::cluster
