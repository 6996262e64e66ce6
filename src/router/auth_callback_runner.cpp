#include "router/auth_callback_runner.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <spillway/error.hpp>
#include <thread>

#include "wamp/messages/options.hpp"

namespace spillway::router {
namespace {

using auth::CalloutFailure;
using auth::CalloutKind;
using auth::CalloutResult;

Value to_value(const Principal& principal) {
  Value value{
      {"secret", principal.secret}, {"pubkey", principal.public_key}, {"extra", principal.extra}};
  if (!principal.role.empty()) value["role"] = principal.role;
  if (!principal.authid.empty()) value["authid"] = principal.authid;
  if (principal.salt.empty()) return value;
  value.update({{"salt", principal.salt},
                {"iterations", principal.iterations},
                {"keylen", principal.keylen}});
  return value;
}

}  // namespace

// A thread that runs jobs in the order of their request ids.
class AuthCallbackRunner::JobThread {
 public:
  void add(RequestId callout_id, std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    jobs_.emplace(callout_id, std::move(job));
    changed_.notify_one();
  }

  void remove(RequestId callout_id) {
    const std::scoped_lock lock(mutex_);
    jobs_.erase(callout_id);
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !jobs_.empty(); }) && !stop.stop_requested()) {
      const auto job = jobs_.extract(jobs_.begin());
      lock.unlock();
      job.mapped()();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<RequestId, std::function<void()>> jobs_;
  std::jthread thread_{[this](const std::stop_token& stop) { work(stop); }};
};

AuthCallbackRunner::AuthCallbackRunner(const RouterOptions& host, std::string realm,
                                       transports::EventLoop& loop)
    : host_(host), realm_(std::move(realm)), loop_(loop) {}

AuthCallbackRunner::~AuthCallbackRunner() = default;

void AuthCallbackRunner::start_callout(RequestId callout_id, CalloutKind kind, Value args,
                                       auth::CalloutCallback on_result) {
  auto& thread = threads_[static_cast<std::size_t>(kind)];
  if (!thread) thread = std::make_unique<JobThread>();
  thread->add(callout_id, [this, kind, args = std::move(args), on_result = std::move(on_result)] {
    loop_.post([on_result, given = run_callback(kind, args)] { on_result(given); });
  });
}

void AuthCallbackRunner::cancel_callout(RequestId callout_id) {
  for (const auto& thread : threads_) {
    if (thread) thread->remove(callout_id);
  }
}

CalloutResult AuthCallbackRunner::run_callback(CalloutKind kind, const Value& args) const {
  try {
    if (kind == CalloutKind::login) {
      const Value& details = args.at(2);
      const auto principal = host_.authenticate({realm_, wamp::text_at(details, "authmethod"),
                                                 wamp::text_at(details, "authid"),
                                                 wamp::text_at(details, "ticket"), details});
      if (!principal) return CalloutFailure{"the host refused", true};
      return to_value(*principal);
    }
    const Value& who = args.at(0);
    const Access access = host_.authorize(
        {realm_, who.at("session").get<std::uint64_t>(), wamp::text_at(who, "authid"),
         wamp::text_at(who, "authrole"), args.at(2).get<std::string>(),
         args.at(1).get<std::string>(), args.at(3), who});
    return Value{{"allow", access.allow}, {"disclose", access.disclose}, {"cache", access.cache}};
  } catch (const Error& error) {
    return auth::to_callout_failure({error.uri(), error.message()});
  } catch (...) {
    // Omit the exception's text, which may contain a ticket.
    return CalloutFailure{"the host's callback threw", true};
  }
}

}  // namespace spillway::router
