#include "realm/auth/advisors.hpp"

#include "policy/log.hpp"
#include "wamp/random_id.hpp"
#include "wamp/serializer.hpp"

namespace spillway::realm::auth {
namespace {

Answer answer_in(const wamp::Result& result) {
  auto arguments = wamp::to_arguments(result.payload);
  return arguments && arguments->args.size() == 1 ? std::move(arguments->args[0]) : Value();
}

// Only the error's URI is kept: its message may repeat a ticket.
Answer answer_in(const wamp::Error& failure) {
  const bool absent =
      failure.error == error::kNoSuchProcedure || failure.error == error::kCanceled ||
      failure.error == error::kNoAvailableCallee || failure.error == error::kLimitExceeded ||
      failure.error == error::kClusterUnavailable;
  return NoAnswer{"the call failed with " + quote(failure.error), !absent};
}

}  // namespace

Advisors::Advisors(Realm& realm, Host& host)
    : realm_(realm),
      host_(host),
      caller_(wamp::random_id<SessionId>(), *this),
      reader_(realm.timers(), [this] { read_replies(); }),
      decoder_(realm.limits().max_nesting) {
  caller_.state = Session::State::joined;
  caller_.identity = {"spillway", std::string(policy::auth::kTrusted), "inprocess", "host"};
}

RequestId Advisors::ask(const policy::auth::Advisor& advisor, Subject subject, Value args,
                        std::chrono::milliseconds timeout, OnAnswer on_answer) {
  const RequestId id = last_question_ = next_id(last_question_);
  const auto give_up = [this, id] {
    const OnAnswer tell = questions_.at(id).on_answer;
    withdraw(id);
    tell(NoAnswer{"it did not answer in time"});
  };
  Question& question = questions_.try_emplace(id, realm_.timers(), give_up).first->second;
  question.on_answer = std::move(on_answer);
  question.for_host = advisor.is_host();
  question.timeout.start(timeout);
  if (question.for_host) {
    host_.ask(id, subject, std::move(args), std::bind_front(&Advisors::settle, this, id));
  } else {
    call(id, advisor.procedure, args);
  }
  return id;
}

void Advisors::withdraw(RequestId question) {
  const auto node = questions_.extract(question);
  if (node.empty()) return;
  if (node.mapped().for_host) return host_.withdraw(question);
  realm_.dealer().cancel(caller_, {question, {{"mode", "killnowait"}}});
}

void Advisors::call(RequestId question, const std::string& procedure, const Value& args) {
  if (const auto payload = wamp::OwnedPayload::from(args)) {
    realm_.dealer().call(caller_, {question, {}, procedure, payload->view()});
  } else {
    realm_.courier().refuse(caller_, wamp::Call::kType, question, {error::kUnrepresentable});
  }
}

void Advisors::send(const FrameRef& frame) {
  replies_.push_back(frame);
  if (!reader_.running()) reader_.start(Duration::zero());
}

void Advisors::read_replies() {
  for (const FrameRef& frame : std::exchange(replies_, {})) {
    const auto message = decoder_.decode(info_.serializer, frame->bytes());
    if (!message) continue;  // its question times out
    if (const auto* result = std::get_if<wamp::Result>(&*message)) {
      settle(result->request, answer_in(*result));
    } else if (const auto* failure = std::get_if<wamp::Error>(&*message)) {
      settle(failure->request, answer_in(*failure));
    }
  }
}

void Advisors::settle(RequestId question, const Answer& answer) {
  if (const auto node = questions_.extract(question)) node.mapped().on_answer(answer);
}

Value describe_transport(const policy::PeerInfo& peer) {
  Value transport{{"type", peer.transport},
                  {"peer", peer.address},
                  {"serializer", wamp::name_of(peer.serializer)},
                  {"is_secure", peer.credentials && peer.credentials->tls}};
  if (!peer.credentials) return transport;
  const policy::Credentials& shown = *peer.credentials;
  if (shown.uid) transport["uid"] = *shown.uid;
  if (shown.gid) transport["gid"] = *shown.gid;
  if (shown.pid) transport["pid"] = *shown.pid;
  if (!shown.certificate_sha256.empty()) {
    transport["peer_cert"] = {
        {"sha256", shown.certificate_sha256},
        {"subject", {{"cn", shown.certificate_common_name}, {"dn", shown.certificate_subject}}}};
  }
  return transport;
}

}  // namespace spillway::realm::auth
