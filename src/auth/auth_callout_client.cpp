#include "auth/auth_callout_client.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "base/text.hpp"
#include "wamp/messages/options.hpp"
#include "wamp/messages/random_id.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::auth {
namespace {

constexpr std::size_t kMaxRaisedMessageLength = 1024;

constexpr std::array kUnreachableErrors{
    realm::error::kNoSuchProcedure,        realm::error::kCanceled,
    realm::error::kNoAvailableCallee,      realm::error::kUnavailable,
    realm::error::kLimitExceeded,          realm::error::kClusterUnavailable,
    std::string_view("wamp.error.timeout")};

// Autobahn and wampy return these for an uncaught exception, whose text is not meant for clients.
constexpr std::array<std::string_view, 2> kUncaughtExceptionErrors{
    "wamp.error.runtime_error", "wamp.error.invocation_exception"};

CalloutResult to_callout_result(const wamp::Result& result) {
  auto arguments = wamp::to_arguments(result.payload);
  return arguments && arguments->args.size() == 1 ? std::move(arguments->args[0]) : Value();
}

CalloutResult to_callout_result(const wamp::Error& failure) {
  RaisedError raised{std::string(failure.error)};
  if (const auto arguments = wamp::to_arguments(failure.payload)) {
    const Value& args = arguments->args;
    raised.message = !args.empty() && args[0].is_string()
                         ? args[0].get<std::string>()
                         : wamp::text_at(arguments->kwargs, "message");
  }
  return to_callout_failure(std::move(raised));
}

}  // namespace

CalloutFailure to_callout_failure(RaisedError failure) {
  CalloutFailure result{"the call failed with " + quote(failure.uri)};
  result.refused = std::ranges::find(kUnreachableErrors, failure.uri) == kUnreachableErrors.end();
  const bool is_uncaught_exception =
      std::ranges::find(kUncaughtExceptionErrors, failure.uri) != kUncaughtExceptionErrors.end();
  if (!result.refused || is_uncaught_exception || wamp::check_uri(failure.uri, {})) return result;
  if (failure.message.size() > kMaxRaisedMessageLength || !is_utf8(failure.message)) {
    failure.message.clear();
  }
  result.raised = std::move(failure);
  return result;
}

AuthCalloutClient::AuthCalloutClient(realm::Realm& realm, HostCallouts& host)
    : NullPeer({"inprocess"}),
      realm_(realm),
      host_(host),
      caller_(wamp::random_id<SessionId>(), *this),
      reader_(realm.timers(), [this] { read_replies(); }),
      decoder_(realm.limits().max_nesting) {
  caller_.state = realm::Session::State::joined;
  caller_.identity = {"spillway", std::string(kTrustedRole), "inprocess", "host"};
}

RequestId AuthCalloutClient::start_callout(const AuthCallout& callout, CalloutKind kind, Value args,
                                           std::chrono::milliseconds timeout,
                                           CalloutCallback on_result) {
  const RequestId id = last_id_ = next_id(last_id_);
  const auto on_timeout = [this, id] {
    const CalloutCallback callback = pending_.at(id).on_result;
    cancel_callout(id);
    callback(CalloutFailure{"it did not answer in time"});
  };
  PendingCallout& pending = pending_.try_emplace(id, realm_.timers(), on_timeout).first->second;
  pending.on_result = std::move(on_result);
  pending.for_host = callout.is_host();
  pending.timeout.start(timeout);
  if (pending.for_host) {
    host_.start_callout(id, kind, std::move(args),
                        std::bind_front(&AuthCalloutClient::complete, this, id));
  } else if (const auto payload = wamp::OwnedPayload::from(args)) {
    realm_.dealer().call(caller_, {id, {}, callout.procedure, payload->view()});
  } else {
    realm_.message_sender().refuse(caller_, wamp::Call::kType, id,
                                   {realm::error::kUnrepresentable});
  }
  return id;
}

void AuthCalloutClient::cancel_callout(RequestId callout_id) {
  const auto node = pending_.extract(callout_id);
  if (node.empty()) return;
  if (node.mapped().for_host) return host_.cancel_callout(callout_id);
  realm_.dealer().cancel(caller_, {callout_id, {{"mode", "killnowait"}}});
}

void AuthCalloutClient::send(const FrameRef& frame) {
  replies_.push_back(frame);
  if (!reader_.running()) reader_.start(Duration::zero());
}

void AuthCalloutClient::read_replies() {
  for (const FrameRef& frame : std::exchange(replies_, {})) {
    const auto message = decoder_.decode(info().serializer, frame->bytes());
    if (!message) continue;  // the callout will time out
    if (const auto* result = std::get_if<wamp::Result>(&*message)) {
      complete(result->request, to_callout_result(*result));
    } else if (const auto* failure = std::get_if<wamp::Error>(&*message)) {
      complete(failure->request, to_callout_result(*failure));
    }
  }
}

void AuthCalloutClient::complete(RequestId callout_id, const CalloutResult& result) {
  if (const auto node = pending_.extract(callout_id)) node.mapped().on_result(result);
}

Value describe_transport(const policy::PeerInfo& peer) {
  Value transport{{"type", peer.transport},
                  {"peer", peer.address},
                  {"serializer", wamp::name_of(peer.serializer)},
                  {"is_secure", peer.credentials && peer.credentials->tls}};
  if (!peer.credentials) return transport;
  const policy::Credentials& credentials = *peer.credentials;
  if (credentials.uid) transport["uid"] = *credentials.uid;
  if (credentials.gid) transport["gid"] = *credentials.gid;
  if (credentials.pid) transport["pid"] = *credentials.pid;
  if (!credentials.certificate_sha256.empty()) {
    transport["peer_cert"] = {
        {"sha256", credentials.certificate_sha256},
        {"subject",
         {{"cn", credentials.certificate_common_name}, {"dn", credentials.certificate_subject}}}};
  }
  return transport;
}

}  // namespace spillway::auth
