// Runs the host's authenticator and authorizer for one realm, each on a thread of its own, where
// it can block or throw without harm to routing. It belongs to the realm's thread.
#pragma once

#include <array>
#include <memory>
#include <spillway/router.hpp>
#include <string>

#include "realm/auth/advisors.hpp"
#include "transports/event_loop.hpp"

namespace spillway::router {

class HostAdvisor final : public realm::auth::Host {
 public:
  HostAdvisor(const RouterOptions& host, std::string realm, transports::EventLoop& loop);
  // Waits for a callback that is running, and drops the questions that are not.
  ~HostAdvisor() override;

  void ask(RequestId question, realm::auth::Subject subject, Value args,
           realm::auth::OnAnswer on_answer) override;
  void withdraw(RequestId question) override;

 private:
  class Desk;

  realm::auth::Answer answer(realm::auth::Subject subject, const Value& args) const;

  const RouterOptions& host_;
  const std::string realm_;
  transports::EventLoop& loop_;
  std::array<std::unique_ptr<Desk>, 2> desks_;  // by subject, from its first question
};

}  // namespace spillway::router
