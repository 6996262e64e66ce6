#include "cluster/listen/front_desk.hpp"

#include "wamp/encoder.hpp"

namespace spillway::cluster {
namespace {

constexpr std::string_view kAccept = "spillway.listen.accept";
constexpr std::string_view kReject = "spillway.listen.reject";

}  // namespace

namespace listen = realm::listen;
using realm::ProcedureCall;

FrontDesk::FrontDesk(const Environment& environment, const Parts& parts)
    : environment_(environment), parts_(parts) {
  parts.membership.add_part(*this);
  parts.links.add_observer(*this);
  parts.mail.read(Record::from_leader, std::bind_front(&FrontDesk::on_mail, this));
}

bool FrontDesk::refuse_if_cut_off(const realm::Reply& reply) const {
  const auto trouble = parts_.membership.trouble();
  if (trouble) {
    reply.refuse(
        {realm::error::kClusterUnavailable, "listen needs the cluster: " + trouble->message});
  }
  return trouble.has_value();
}

void FrontDesk::start(const ProcedureCall& call, listen::Pattern pattern, const std::string& group,
                      const listen::Terms& terms) {
  if (const auto refusal = check_start(call.realm.broker(), parts_.settings, call.caller, pattern,
                                       terms, parts_.holdings.patterns_of(call.caller.id))) {
    return call.reply.refuse(*refusal);
  }
  if (refuse_if_cut_off(call.reply)) return;
  // The time orders the listeners of all nodes by age, and the member keeps their ids apart.
  constexpr std::uint64_t kSpread = 1000;
  last_listener_ = std::max(last_listener_ + 1, environment_.time_of_day() / kSpread);
  const Listening listening{
      call.caller.id,
      ListenerId{last_listener_ * kSpread + number(parts_.membership.self()) % kSpread},
      pattern.text(),
      std::string(pattern.match_name()),
      group,
      terms.heartbeat ? terms.heartbeat->count() : 0,
      terms.capacity.value_or(0),
      terms.standing};
  parts_.holdings.add_listener(listening, std::move(pattern));
  parts_.holdback.hold(call.caller);
  parts_.holdback.propose(call.caller, {Entry::Verb::add, listening});
  call.reply.result(listening.listener);
}

void FrontDesk::delete_topic(const ProcedureCall& call, const std::string& topic) {
  if (refuse_if_cut_off(call.reply)) return;
  parts_.holdback.hold(call.caller);
  parts_.holdback.propose(call.caller, {Entry::Verb::add, Deleted{topic}});
  call.reply.done();
}

void FrontDesk::pass_on(std::string_view uri, const ProcedureCall& call, Handler /*handler*/) {
  if (refuse_if_cut_off(call.reply)) return;
  const RequestId request = ask(call.caller.id, uri, call.arguments, call.reply);
  if (uri != kAccept) return;
  const auto offer = call.get<OfferId>("offer");
  if (!accepts_.try_emplace({call.caller.id, offer}, request).second) return;
  pending_.at(request).accepts = offer;
  parts_.holdings.begin_accept(call.caller.id);
}

std::vector<listen::Owner> FrontDesk::owners_of(std::string_view topic) const {
  std::vector<listen::Owner> owners;
  if (!parts_.membership.holds_lease()) return owners;
  for (const auto* owned : parts_.membership.state().all<Ownership>(keys_of_owners(topic))) {
    owners.push_back({owned->group, owned->session, owned->listener, owned->epoch});
  }
  return owners;
}

RequestId FrontDesk::ask(SessionId session, std::string_view uri, const Value& arguments,
                         std::optional<realm::Reply> reply) {
  last_request_ = next_id(last_request_);
  const auto payload = wamp::OwnedPayload::from({}, arguments).value();
  send_to_leader(
      pending_[last_request_] = {
          session,
          wamp::encode(Serializer::msgpack, wamp::Call{last_request_, {}, uri, payload.view()}),
          reply});
  return last_request_;
}

void FrontDesk::send_to_leader(const Pending& pending) {
  if (const Leader* leader = parts_.membership.state().find(Leader{})) {
    parts_.mail.send(leader->member, Record::to_leader, pending.session, pending.call);
  }
}

std::optional<realm::Reply> FrontDesk::conclude(RequestId request) {
  const auto concluded = pending_.extract(request);
  if (concluded.empty()) return std::nullopt;
  const Pending& pending = concluded.mapped();
  if (pending.accepts) {
    accepts_.erase({pending.session, *pending.accepts});
    parts_.holdings.end_accept(pending.session);
  }
  return pending.reply;
}

void FrontDesk::on_added(const Fact& fact) {
  if (const auto* ownership = std::get_if<Ownership>(&fact)) return on_ownership(*ownership);
  if (!std::holds_alternative<Leader>(fact)) return;
  for (const auto& [request, pending] : pending_) send_to_leader(pending);
}

// The log answers an accept, so that no owner goes untold should the leader die now.
void FrontDesk::on_ownership(const Ownership& ownership) {
  const Profile* owner = parts_.membership.state().find(Profile{ownership.session});
  if (owner->member != parts_.membership.self()) return;
  const auto accept = accepts_.find({ownership.session, ownership.offer});
  if (accept == accepts_.end() || environment_.realm.find(ownership.session) == nullptr) {
    return void(parts_.membership.remove(ownership));
  }
  parts_.holdings.take(ownership);
  if (const auto reply = conclude(accept->second)) reply->result(ownership.epoch);
}

void FrontDesk::on_removed(const Fact& fact, Removal /*removal*/) {
  const auto* profile = std::get_if<Profile>(&fact);
  if (profile == nullptr || profile->member != parts_.membership.self()) return;
  std::vector<RequestId> unanswerable;
  for (const auto& [request, pending] : pending_) {
    if (pending.session == profile->session) unanswerable.push_back(request);
  }
  for (const RequestId request : unanswerable) conclude(request);
}

void FrontDesk::on_lease() {
  if (parts_.membership.holds_lease()) return;
  while (!pending_.empty()) {
    if (const auto reply = conclude(pending_.begin()->first)) refuse_if_cut_off(*reply);
  }
}

void FrontDesk::on_link_broken(Link& link, Links::Break how) {
  const Leader* leader = parts_.membership.state().find(Leader{});
  if (how == Links::Break::silence || leader == nullptr || leader->member != link.member()) return;
  for (const auto& [request, pending] : pending_) send_to_leader(pending);
}

void FrontDesk::on_mail(SessionId session, const wamp::Message& message) {
  if (const auto* offer = std::get_if<wamp::Event>(&message)) {
    on_offer(session, offer->payload);
  } else if (const auto* result = std::get_if<wamp::Result>(&message)) {
    if (const auto reply = conclude(result->request)) reply->result_with(result->payload);
  } else if (const auto* error = std::get_if<wamp::Error>(&message)) {
    const auto sentence = wamp::to_arguments(error->payload);
    const bool has_sentence = sentence && !sentence->args.empty();
    if (const auto reply = conclude(error->request)) {
      reply->refuse({error->error, has_sentence ? sentence->args[0].get<std::string>() : ""});
    }
  }
}

// The leader does not know what an authorizer has allowed the session.
void FrontDesk::on_offer(SessionId id, const wamp::Payload& payload) {
  realm::Session* session = environment_.realm.find(id);
  if (session == nullptr || !parts_.membership.holds_lease()) return;
  if (session->rights) {
    const Value offer = wamp::to_arguments(payload).value().args.at(0);
    if (!session->may(realm::Action::publish, offer.at("topic").get<std::string>())) {
      return void(ask(id, kReject, {{"offer", offer.at("offer")}, {"reason", "unsupported"}}, {}));
    }
  }
  environment_.realm.broker().announce_privately(*session, listen::kOnOffer, payload);
}

}  // namespace spillway::cluster
