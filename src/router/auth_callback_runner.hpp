// Runs the embedding program's authenticator and authorizer callbacks for one realm, and its token
// checks, on threads that all realms share, where they can block or throw without affecting
// routing. Owned by the realm's thread.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <spillway/router.hpp>
#include <string>

#include "auth/auth_callout_client.hpp"
#include "transports/io/event_loop.hpp"

namespace spillway::router {

class AuthCallbackRunner final : public auth::HostCallouts {
 public:
  AuthCallbackRunner(const RouterOptions& host, std::string realm, transports::EventLoop& loop);
  // Waits for a running callback, and drops the queued requests.
  ~AuthCallbackRunner() override;

  void start_callout(RequestId callout_id, auth::CalloutKind kind, Value args,
                     auth::CalloutCallback on_result) override;
  void cancel_callout(RequestId callout_id) override;
  // Calls `on_done` later, on the realm's thread.
  void run_token_work(std::function<void()> work, std::function<void()> on_done);

 private:
  class JobQueue;

  auth::CalloutResult run_callback(auth::CalloutKind kind, const Value& args) const;

  const RouterOptions& host_;
  const std::string realm_;
  transports::EventLoop& loop_;
  std::array<std::unique_ptr<JobQueue>, 2> queues_;  // one per callback, made on first use
  std::unique_ptr<JobQueue> token_queue_;
  RequestId last_token_job_{};
};

}  // namespace spillway::router
