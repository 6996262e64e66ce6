// A fuzzing client that models its own session, and checks each message from the realm against that
// model.
#pragma once

#include <map>
#include <set>

#include "base/text.hpp"
#include "fuzz/target.hpp"
#include "realm/realm.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/codec/transcode.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::fuzz::conversation {

using wamp::MessageType;

// Ids that a client was given, newest first, so that a small choice names a recent one.
class Ids {
 public:
  void add(std::uint64_t id) { ids_.insert(ids_.begin(), id); }
  std::uint64_t choose(Input& input) const {
    const std::size_t index = input.below(4);
    return index < ids_.size() ? ids_[index] : index + 1;
  }

 private:
  std::vector<std::uint64_t> ids_;
};

class Client final : public policy::Peer {
 public:
  struct Request {
    MessageType type;
    std::string uri;
    std::string match;
    std::uint64_t subject = 0;  // what an UNSUBSCRIBE or an UNREGISTER ends
  };

  Client(realm::Realm& realm, policy::PeerInfo info)
      : realm_(realm), info_(std::move(info)), id(realm.open(*this)) {}

  void send_value(const Value& message) {
    if (!is_open) return;
    const ExactCopy bytes(wamp::to_bytes(info_.serializer, message).value());
    wamp::Decoder decoder;
    if (auto decoded = decoder.decode(info_.serializer, bytes.view())) realm_.receive(id, *decoded);
  }

  void hello(const Value& details) {
    wamp::Message message = wamp::Hello{"realm1", details};
    realm_.receive(id, message);
  }

  // The request must be answered exactly once.
  template <class... Fields>
  void ask(Request request, const Fields&... fields) {
    const auto type = static_cast<int>(request.type);
    unanswered.emplace(++last_request, std::move(request));
    send_value({type, last_request, fields...});
  }

  // Reports come later, as they do from a connection.
  void answer_reports() {
    for (const auto& answer : std::exchange(reports_, {})) answer({});
  }

  const policy::PeerInfo& info() const override { return info_; }
  void set_policy(const SlowClientPolicy& /*policy*/) override { require_open(); }
  void pause(bool paused) override {
    require_open();
    require(std::exchange(is_paused, paused) != paused, "pauses and resumptions alternate");
  }
  void report_backlog(std::function<void(const policy::BacklogReport&)> answer) override {
    require_open();
    reports_.push_back(std::move(answer));
  }
  void close(policy::CloseRequest close_request) override {
    require_open();
    require(is_utf8(close_request.reason) && is_utf8(close_request.message),
            "a farewell can be encoded");
    is_open = false;
  }
  void send(const FrameRef& frame) override {
    require_open();
    if (frame->is_loss_marker()) return count_event(frame->label().subscription);
    require(frame->size() <= info_.max_message, "a message fits its recipient's limit");
    // WELCOME is the same each time, and decoding it would take a fifth of the fuzzer's time.
    if (!std::exchange(has_joined, true)) return;
    wamp::Decoder decoder;
    const auto message = decoder.decode(info_.serializer, frame->bytes());
    require(bool(message), "what the router sends decodes");
    std::visit([this](const auto& typed) { this->on_message(typed); }, *message);
  }

 private:
  realm::Realm& realm_;
  policy::PeerInfo info_;
  std::vector<std::function<void(const policy::BacklogReport&)>> reports_;

 public:
  bool is_open = true;
  bool has_joined = false;
  bool is_paused = false;
  bool is_slow = false;
  std::uint64_t last_request = 0;
  std::map<std::uint64_t, Request> unanswered;
  std::map<std::uint64_t, Request> subscriptions;
  std::set<std::uint64_t> registrations;
  std::size_t events = 0;  // including those reported as lost
  std::size_t acknowledged = 0;
  std::vector<Value> ownerships;  // from on_owner
  Value last_result;
  Ids subscription_ids, registration_ids, invocation_ids, listener_ids, offer_ids;
  const SessionId id;

 private:
  void require_open() const { require(is_open, "nothing follows the end of a session"); }

  Request settle(RequestId request, MessageType type) {
    auto entry = unanswered.extract(number(request));
    require(entry && entry.mapped().type == type, "an answer is to an open request of its type");
    return std::move(entry.mapped());
  }

  void count_event(SubscriptionId subscription) {
    require(subscriptions.contains(number(subscription)), "an event is for a held subscription");
    ++events;
  }

  static Value first_of(const wamp::Payload& payload) {
    const auto arguments = wamp::to_arguments(payload);
    return arguments && !arguments->args.empty() ? arguments->args[0] : Value();
  }

  void on_message(const wamp::Error& error) { settle(error.request, error.request_type); }
  void on_message(const wamp::Published& answer) {
    settle(answer.request, MessageType::publish);
    ++acknowledged;
  }
  void on_message(const wamp::Subscribed& answer) {
    subscriptions[number(answer.subscription)] = settle(answer.request, MessageType::subscribe);
    subscription_ids.add(number(answer.subscription));
  }
  void on_message(const wamp::Unsubscribed& answer) {
    require(subscriptions.erase(settle(answer.request, MessageType::unsubscribe).subject) == 1,
            "only a held subscription ends");
  }
  void on_message(const wamp::Registered& answer) {
    settle(answer.request, MessageType::register_);
    registrations.insert(number(answer.registration));
    registration_ids.add(number(answer.registration));
  }
  void on_message(const wamp::Unregistered& answer) {
    require(registrations.erase(settle(answer.request, MessageType::unregister).subject) == 1,
            "only a held registration ends");
  }
  void on_message(const wamp::Event& event) {
    count_event(event.subscription);
    const std::string& topic = subscriptions[number(event.subscription)].uri;
    if (topic == "spillway.listen.on_offer") offer_ids.add(first_of(event.payload).at("offer"));
    if (topic == "spillway.listen.on_owner") ownerships.push_back(first_of(event.payload));
  }
  void on_message(const wamp::Result& result) {
    if (wamp::is_set(result.details, "progress")) {
      return require(unanswered.contains(number(result.request)), "progress is of an open call");
    }
    last_result = first_of(result.payload);
    if (settle(result.request, MessageType::call).uri == "spillway.listen.start") {
      listener_ids.add(last_result);
    }
  }
  void on_message(const wamp::Invocation& invocation) {
    // A further part of a call repeats its id, and may outlast the registration.
    if (number(invocation.request) <= last_invocation_) return;
    require(number(invocation.request) == ++last_invocation_, "invocation ids count up from 1");
    require(registrations.contains(number(invocation.registration)),
            "an invocation is of a held registration");
    invocation_ids.add(last_invocation_);
  }
  void on_message(const wamp::Interrupt& interrupt) const {
    require(number(interrupt.request) <= last_invocation_, "only an invocation is interrupted");
  }
  template <class Message>
  static void on_message(const Message& /*message*/) {
    require(false, "the router sends only a router's messages");
  }

  std::uint64_t last_invocation_ = 0;
};

}  // namespace spillway::fuzz::conversation
