#include "router/auth_callback_runner.hpp"

#include <map>
#include <mutex>
#include <spillway/error.hpp>

#include "store/thread_pool.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::router {
namespace {

using auth::CalloutFailure;
using auth::CalloutKind;
using auth::CalloutResult;

Value to_value(const Principal& principal) {
  Value value{{"secret", principal.secret},
              {"pubkey", principal.public_key},
              {"extra", principal.extra},
              {"claims", principal.claims}};
  if (!principal.role.empty()) value["role"] = principal.role;
  if (!principal.authid.empty()) value["authid"] = principal.authid;
  if (principal.salt.empty()) return value;
  value.update({{"salt", principal.salt},
                {"iterations", principal.iterations},
                {"keylen", principal.keylen}});
  return value;
}

// The callbacks may block, so the pool may grow well past the number of cores. It ends with its
// last user, which leaves no thread behind a router that has been destroyed.
std::shared_ptr<store::ThreadPool> callback_threads() {
  constexpr std::size_t kMaxThreads = 64;
  static std::mutex mutex;
  static std::weak_ptr<store::ThreadPool> shared;
  const std::scoped_lock lock(mutex);
  auto pool = shared.lock();
  if (!pool) shared = pool = std::make_shared<store::ThreadPool>(kMaxThreads);
  return pool;
}

}  // namespace

// Runs jobs one at a time, in the order of their request ids.
class AuthCallbackRunner::JobQueue {
 public:
  void add(RequestId callout_id, std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    jobs_.emplace(callout_id, std::move(job));
    strand_.wake();
  }

  void remove(RequestId callout_id) {
    const std::scoped_lock lock(mutex_);
    jobs_.erase(callout_id);
  }

 private:
  bool run_first() {
    std::unique_lock lock(mutex_);
    if (jobs_.empty()) return false;
    const auto job = jobs_.extract(jobs_.begin());
    const bool has_more = !jobs_.empty();
    lock.unlock();
    job.mapped()();
    return has_more;
  }

  std::mutex mutex_;
  std::map<RequestId, std::function<void()>> jobs_;
  const std::shared_ptr<store::ThreadPool> threads_ = callback_threads();
  store::ThreadPool::Strand strand_{*threads_, [this] { return run_first(); }};
};

AuthCallbackRunner::AuthCallbackRunner(const RouterOptions& host, std::string realm,
                                       transports::EventLoop& loop)
    : host_(host), realm_(std::move(realm)), loop_(loop) {}

AuthCallbackRunner::~AuthCallbackRunner() = default;

void AuthCallbackRunner::start_callout(RequestId callout_id, CalloutKind kind, Value args,
                                       auth::CalloutCallback on_result) {
  auto& queue = queues_[static_cast<std::size_t>(kind)];
  if (!queue) queue = std::make_unique<JobQueue>();
  queue->add(callout_id, [this, kind, args = std::move(args), on_result = std::move(on_result)] {
    loop_.post([on_result, given = run_callback(kind, args)] { on_result(given); });
  });
}

void AuthCallbackRunner::cancel_callout(RequestId callout_id) {
  for (const auto& queue : queues_) {
    if (queue) queue->remove(callout_id);
  }
}

void AuthCallbackRunner::run_token_work(std::function<void()> work, std::function<void()> on_done) {
  if (!token_queue_) token_queue_ = std::make_unique<JobQueue>();
  last_token_job_ = next_id(last_token_job_);
  token_queue_->add(last_token_job_, [this, work = std::move(work), on_done = std::move(on_done)] {
    work();
    loop_.post(on_done);
  });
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
