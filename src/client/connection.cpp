#include "client/connection.hpp"

#include "client/errors.hpp"
#include "client/login.hpp"
#include "client/replies.hpp"
#include "client/session.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::client {
namespace {

FrameRef await_login_reply(Connection& connection, Instant deadline) {
  Inbox& inbox = connection.inbox;
  while (inbox.empty()) {
    if (inbox.complete()) throw Error(kNetworkFailure, connection.channel->close_cause());
    if (std::chrono::steady_clock::now() >= deadline) {
      throw Error(kTimeout, "the router did not answer HELLO in time");
    }
    inbox.fill(deadline);
  }
  return inbox.pop().frame;
}

}  // namespace

void Connection::join(const ClientOptions& options, Value hello_details) {
  const Instant deadline = deadline_after(options.timeout);
  wamp::Decoder decoder(kMaxNesting);
  FrameRef frame;  // which the views in the latest reply point into
  const auto exchange = [&](const wamp::Message& message) {
    channel->send(sender.encode(message));  // a failure is reported through the inbox
    frame = await_login_reply(*this, deadline);
    auto reply = decoder.decode(channel->serializer(), frame->bytes());
    if (!reply) throw Error(kProtocolViolation, reply.error().message);
    if (const auto end = session_end_of(*reply)) throw Error(end->reason, end->message);
    return std::move(*reply);
  };

  wamp::Message reply = exchange(wamp::Hello{options.realm, std::move(hello_details)});
  if (const auto* challenge = std::get_if<wamp::Challenge>(&reply)) {
    const std::string signature = answer_challenge(options, *challenge);
    reply = exchange(wamp::Authenticate{.signature = signature});
  }
  const auto* welcome = std::get_if<wamp::Welcome>(&reply);
  if (welcome == nullptr) throw Error(kProtocolViolation, unexpected(reply));

  session = welcome->session;
  resumed = wamp::is_set(wamp::member(welcome->details, "authextra"), "resumed");
  const Value& roles = wamp::member(welcome->details, "roles");
  dealer_cancels = wamp::announces(roles, "dealer", "call_canceling");
  dealer_times_out = wamp::announces(roles, "dealer", "call_timeout");
}

}  // namespace spillway::client
