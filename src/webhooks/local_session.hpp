// A trusted session that the router holds with one of its own realms, without a connection. Owned
// by the realm's thread. Its callbacks run on later loop turns, so they may call the realm.
#pragma once

#include <deque>
#include <functional>
#include <map>

#include "realm/realm.hpp"

namespace spillway::webhooks {

class LocalSession : private policy::Peer {
 public:
  struct Handlers {
    // The first argument of an event, as JSON. It is valid during the call.
    std::function<void(std::string_view topic, std::string_view json)> on_event;
    // The realm has ended the session, for this reason. Pending calls get no answer.
    std::function<void(const std::string& reason)> on_close;
  };
  // Gets the first positional result, or the error's message.
  using OnResult = std::function<void(const Expected<Value>&)>;

  LocalSession(realm::Realm& realm, Handlers handlers);

  bool is_open() const { return id_.has_value(); }
  bool is_paused() const { return is_paused_; }
  void open(const std::string& authid);
  // Ends the session without calling `on_close`. The destructor does not do this.
  void disconnect();

  // These do nothing unless the session is open.
  void subscribe(std::string_view topic);
  void call(std::string_view procedure, const Value& kwargs, OnResult on_result = {});

 private:
  const policy::PeerInfo& info() const override { return info_; }
  void send(const FrameRef& frame) override;
  void set_policy(const SlowClientPolicy& /*policy*/) override {}
  void pause(bool paused) override { is_paused_ = paused; }
  void report_backlog(std::function<void(const policy::BacklogReport&)> callback) override;
  void close(policy::CloseRequest request) override;

  void defer(std::function<void()> task);
  void run_deferred();
  void handle(const Frame& frame);
  void answer(RequestId request, const Expected<Value>& result);

  realm::Realm& realm_;
  const Handlers handlers_;
  const policy::PeerInfo info_{
      .transport = "inprocess", .serializer = Serializer::json, .is_webhook = true};
  std::optional<SessionId> id_;
  std::uint64_t last_request_ = 0;
  bool is_paused_ = false;
  std::map<RequestId, OnResult> calls_;
  std::deque<std::function<void()>> deferred_;
  Timer timer_;
};

}  // namespace spillway::webhooks
