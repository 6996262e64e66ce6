#include "router/host_advisor.hpp"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "wamp/options.hpp"

namespace spillway::router {
namespace {

using realm::auth::Answer;
using realm::auth::NoAnswer;
using realm::auth::Subject;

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

// A thread that does jobs in the order of their questions.
class HostAdvisor::Desk {
 public:
  void add(RequestId question, std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    jobs_.emplace(question, std::move(job));
    changed_.notify_one();
  }

  void remove(RequestId question) {
    const std::scoped_lock lock(mutex_);
    jobs_.erase(question);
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

HostAdvisor::HostAdvisor(const RouterOptions& host, std::string realm, transports::EventLoop& loop)
    : host_(host), realm_(std::move(realm)), loop_(loop) {}

HostAdvisor::~HostAdvisor() = default;

void HostAdvisor::ask(RequestId question, Subject subject, Value args,
                      realm::auth::OnAnswer on_answer) {
  auto& desk = desks_[static_cast<std::size_t>(subject)];
  if (!desk) desk = std::make_unique<Desk>();
  desk->add(question, [this, subject, args = std::move(args), on_answer = std::move(on_answer)] {
    loop_.post([on_answer, given = answer(subject, args)] { on_answer(given); });
  });
}

void HostAdvisor::withdraw(RequestId question) {
  for (const auto& desk : desks_) {
    if (desk) desk->remove(question);
  }
}

Answer HostAdvisor::answer(Subject subject, const Value& args) const {
  try {
    if (subject == Subject::login) {
      const Value& details = args.at(2);
      const auto principal = host_.authenticate({realm_, wamp::text_at(details, "authmethod"),
                                                 wamp::text_at(details, "authid"),
                                                 wamp::text_at(details, "ticket"), details});
      if (!principal) return NoAnswer{"the host refused", true};
      return to_value(*principal);
    }
    const Value& who = args.at(0);
    const Access access = host_.authorize(
        {realm_, who.at("session").get<std::uint64_t>(), wamp::text_at(who, "authid"),
         wamp::text_at(who, "authrole"), args.at(2).get<std::string>(),
         args.at(1).get<std::string>(), args.at(3), who});
    return Value{{"allow", access.allow}, {"disclose", access.disclose}, {"cache", access.cache}};
  } catch (...) {
    // What it says may repeat a ticket.
    return NoAnswer{"the host's callback threw", true};
  }
}

}  // namespace spillway::router
