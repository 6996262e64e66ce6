// Puts questions to authenticators and authorizers, be they procedures of the realm or callbacks
// of the host, and gives up on them in time. It belongs to the realm's thread.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "policy/auth/settings.hpp"
#include "realm/realm.hpp"
#include "wamp/decoder.hpp"

namespace spillway::realm::auth {

enum class Subject : std::uint8_t { login, access };

struct NoAnswer {
  std::string cause;     // for the log, without anything that the advisor was told
  bool refused = false;  // it was there, and raised an error
};
using Answer = Expected<Value, NoAnswer>;
using OnAnswer = std::function<void(const Answer&)>;

// The embedding program's callbacks, which take and give what procedures would.
class Host {
 public:
  virtual ~Host() = default;
  // Answers later, on the realm's thread.
  virtual void ask(RequestId question, Subject subject, Value args, OnAnswer on_answer) = 0;
  // The answer may still come.
  virtual void withdraw(RequestId question) = 0;
};

class Advisors : private policy::Peer {
 public:
  Advisors(Realm& realm, Host& host);

  // `on_answer` is called once, and later, unless the question is withdrawn.
  RequestId ask(const policy::auth::Advisor& advisor, Subject subject, Value args,
                std::chrono::milliseconds timeout, OnAnswer on_answer);
  // One that is over, or zero, is ignored.
  void withdraw(RequestId question);

 private:
  struct Question {
    Question(Timers& timers, std::function<void()> on_timeout)
        : timeout(timers, std::move(on_timeout)) {}

    Timer timeout;
    OnAnswer on_answer;
    bool for_host = false;
  };

  void call(RequestId question, const std::string& procedure, const Value& args);
  void read_replies();
  void settle(RequestId question, const Answer& answer);

  const policy::PeerInfo& info() const override { return info_; }
  void send(const FrameRef& frame) override;
  void set_policy(const SlowClientPolicy& /*policy*/) override {}
  void pause(bool /*paused*/) override {}
  void report_backlog(std::function<void(const policy::BacklogReport&)> /*answer*/) override {}
  void close(policy::Farewell /*farewell*/) override {}

  Realm& realm_;
  Host& host_;
  policy::PeerInfo info_{"inprocess"};
  Session caller_;  // known to the dealer alone
  std::unordered_map<RequestId, Question> questions_;
  RequestId last_question_{};
  std::vector<FrameRef> replies_;
  Timer reader_;
  wamp::Decoder decoder_;
};

// The `transport` of the details that advisors get.
Value describe_transport(const policy::PeerInfo& peer);

}  // namespace spillway::realm::auth
