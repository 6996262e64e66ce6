// The client side of provider listen: one listener and the topics that it owns. Any thread may call
// the public methods. The private methods and all mutable state belong to the client's thread.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <spillway/provider.hpp>
#include <string>
#include <thread>
#include <vector>

#include "client/session.hpp"

namespace spillway {

class Provider::Impl : public std::enable_shared_from_this<Impl>, public Client::Impl::Observer {
 public:
  using OnStart = std::function<void(std::uint64_t)>;
  using OnStop = std::function<void(std::string_view)>;

  Impl(std::weak_ptr<Client::Impl> session, ProvideOptions options)
      : session_(std::move(session)), options_(std::move(options)) {}

  // These block until the router replies, and throw Error.
  void start(std::string_view pattern, std::function<void(const Offer&)> handler);
  void ready();
  void release(std::string_view topic);
  void stop();
  void drain();

  // An offer's id means something only to the session that it was made to.
  struct OfferId {
    std::uint64_t id = 0;
    std::uint64_t disconnects = 0;  // before it was made
  };
  // These return without waiting.
  void accept(OfferId offer, std::string topic, OnStart on_start, OnStop on_stop);
  void reject(OfferId offer, Value how);

  std::uint64_t id() const { return id_; }

 private:
  using Pending = std::shared_ptr<client::Request>;
  class SessionEndGuard;

  void on_disconnect() override;
  void renew(std::vector<Client::Impl::Renewal>& renewals) override;
  void on_listening(const Result& result);

  std::shared_ptr<Client::Impl> live_session() const;
  // Creates a request. `on_result` runs as a task, before the messages that follow the result.
  Pending prepare(std::function<void(const Value&)> on_result = {}) const;
  void send(const Pending& request, std::string_view procedure, const Value& args,
            const Value& kwargs = {}) const;
  // Runs the task on the client's thread, unless the session has ended.
  void post(client::Task task) const;
  void subscribe(const char* topic, std::function<void(const Value&)> handler);
  void unsubscribe();

  void send_heartbeat(std::uint64_t disconnects);
  void end(const std::string& topic, std::string_view reason);
  void end_owned(std::string_view reason);
  // Ends the topics, and the provider for good.
  void end_all(std::string_view reason);

  std::weak_ptr<Client::Impl> session_;
  ProvideOptions options_;
  std::atomic<std::uint64_t> id_ = 0;
  std::atomic<bool> is_draining_ = false;
  // These three are set before start() returns.
  std::string pattern_;
  std::thread::id client_thread_;
  std::vector<Subscription> subscriptions_;

  std::map<std::string, OnStop> owned_;
  bool stopped_ = false;
  std::uint64_t disconnects_ = 0;
};

}  // namespace spillway
