#include "cluster/nats/keeper.hpp"

#include "policy/log.hpp"

namespace spillway::cluster::nats {
namespace {

using std::chrono::milliseconds;

// Silence is counted in ticks, not by the clock, so that a pause of this process is not taken for
// one of the server.
constexpr milliseconds kTick{200};
constexpr int kSilentTicks = 5;
constexpr milliseconds kFirstDial{1000};
constexpr milliseconds kLaterDial{2000};
constexpr milliseconds kOverrun{1000};
constexpr milliseconds kPauseBetweenRounds{100};
constexpr milliseconds kPauseAfterRefusal{1000};
constexpr milliseconds kFarewell{200};
constexpr int kSnubsOfARefusal = 3;

}  // namespace

struct Keeper::Signal {
  std::mutex mutex;
  std::condition_variable changed;
  bool stopping = false;

  template <class Change>
  auto under_lock(Change change) {
    const std::lock_guard lock(mutex);
    changed.notify_all();
    return change();
  }
  template <class Condition>
  bool wait(milliseconds longest, Condition condition) {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, longest, condition);
  }
  bool stops_within(milliseconds time) {
    return wait(time, [this] { return stopping; });
  }
};

// Shared with its thread, which is left behind if nats.c hangs in the login. The signal guards it.
struct Keeper::Attempt {
  Attempt(Wire::Plan plan, std::shared_ptr<Mailbox> mailbox)
      : wire(std::move(plan), std::move(mailbox)) {}

  void run(Signal& signal) {
    const auto failure = wire.open();
    const bool wanted = signal.under_lock([&] { return opened = !failure && !abandoned; });
    const std::string cause = wanted ? wire.serve() : "";
    wire.close();
    signal.under_lock([&] {
      setback = failure;
      ending = cause;
      over = true;
    });
  }

  Wire wire;
  bool opened = false, abandoned = false, over = false;
  std::optional<Wire::Setback> setback;
  std::string ending;
};

Keeper::Keeper(std::vector<Endpoint> endpoints, Wire::Plan plan, std::shared_ptr<Mailbox> mailbox)
    : endpoints_(std::move(endpoints)),
      plan_(std::move(plan)),
      mailbox_(std::move(mailbox)),
      signal_(std::make_shared<Signal>()),
      thread_([this] { run(); }) {}

Keeper::~Keeper() {
  signal_->under_lock([this] { signal_->stopping = true; });
  thread_.join();
}

// A failure is reported only after a whole round, since the next server may do better.
void Keeper::run() {
  std::vector<int> snubs(endpoints_.size());
  std::size_t failures = 0;
  std::optional<Trouble> worst;
  milliseconds pause{0};
  for (std::size_t at = 0; !signal_->stops_within(pause); at = (at + 1) % endpoints_.size()) {
    const Instant start = std::chrono::steady_clock::now();
    auto setback = use(endpoints_[at], failures < endpoints_.size() ? kFirstDial : kLaterDial);
    snubs[at] = setback && setback->snubbed ? snubs[at] + 1 : 0;
    pause = {};
    if (!setback) {
      failures = 0;
      worst.reset();
      if (std::chrono::steady_clock::now() - start < kTick) pause = kPauseBetweenRounds;
      continue;
    }
    if (snubs[at] >= kSnubsOfARefusal) {
      setback->trouble = {Trouble::Kind::refused,
                          fmt::format("NATS at {} hangs up after the TLS handshake: it wants a "
                                      "client certificate that it trusts",
                                      endpoints_[at].url)};
    }
    if (!worst || setback->trouble.kind == Trouble::Kind::refused) worst = setback->trouble;
    if (++failures % endpoints_.size() != 0 || signal_->stops_within({})) continue;
    report(*worst);
    pause = worst->kind == Trouble::Kind::refused ? kPauseAfterRefusal : kPauseBetweenRounds;
    worst.reset();
  }
}

std::optional<Wire::Setback> Keeper::use(const Endpoint& endpoint, milliseconds timeout) {
  plan_.endpoint = endpoint;
  plan_.timeout = timeout;
  const auto attempt = std::make_shared<Attempt>(plan_, mailbox_);
  std::thread thread([attempt, signal = signal_] { attempt->run(*signal); });
  const auto decided = [&] { return attempt->opened || attempt->over; };
  signal_->wait(timeout + kOverrun, [&] { return decided() || signal_->stopping; });
  signal_->wait(kFarewell, decided);
  if (signal_->under_lock([&] { return attempt->abandoned = !decided(); })) {
    thread.detach();
    return Wire::Setback{{Trouble::Kind::unreachable,
                          fmt::format("cannot reach NATS at {}: no answer", endpoint.url)}};
  }
  if (!attempt->opened) {
    thread.join();
    return attempt->setback;
  }
  spdlog::info("{} is connected to NATS at {}", plan_.client_name, endpoint.url);
  logged_.reset();
  const bool silent = watch(*attempt);
  attempt->wire.cut();
  thread.join();
  if (!signal_->stops_within({})) {
    report({Trouble::Kind::unreachable, fmt::format("lost NATS at {}: {}", endpoint.url,
                                                    silent ? "it fell silent" : attempt->ending)});
  }
  return {};
}

// Whether it ends in silence.
bool Keeper::watch(Attempt& attempt) {
  for (int silent = 0; !signal_->wait(kTick, [&] { return attempt.over || signal_->stopping; });) {
    silent = attempt.wire.heard_since_last_asked() ? 0 : silent + 1;
    if (silent == kSilentTicks) return true;
    attempt.wire.ping();
  }
  attempt.wire.finish();
  signal_->wait(kFarewell, [&] { return attempt.over; });
  return false;
}

void Keeper::report(const Trouble& trouble) {
  if (logged_ != trouble.kind) spdlog::warn("{}: {}", plan_.client_name, trouble.message);
  logged_ = trouble.kind;
  mailbox_->disconnected(trouble);
}

}  // namespace spillway::cluster::nats
