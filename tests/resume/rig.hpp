// A realm that resumes clients, without sockets, on a manual clock.
#pragma once

#include "auth/auth_service.hpp"
#include "meta/routing_api.hpp"
#include "meta/session_api.hpp"
#include "meta/slow_client_api.hpp"
#include "meta/testament_api.hpp"
#include "policy/checkpoint.hpp"
#include "resume/state_file.hpp"
#include "support/realm_fixture.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::test {

inline const std::string kId = "an id of sixteen bytes or more";

// Like the spill log, it strips labels and answers a read only the second time. It needs no thread.
class InstantSpill final : public policy::SpillStore {
 public:
  std::unique_ptr<policy::SpillQueue> open(std::function<void()> wake) override {
    return std::make_unique<Queue>(*this, std::move(wake));
  }
  std::uint64_t disk_bytes() const override { return 0; }
  std::uint64_t disk_budget() const override { return 0; }

  std::size_t spilled = 0;

 private:
  struct Queue final : policy::SpillQueue {
    Queue(InstantSpill& own_store, std::function<void()> own_wake)
        : store(own_store), wake(std::move(own_wake)) {}
    bool has_room() override { return true; }
    void append(std::span<const FrameRef> more) override {
      for (const FrameRef& frame : more) {
        const auto [head, tail] = frame->parts();
        frames.push_back(frame->has_base()
                             ? Frame::with_base(head, frame->base(), tail.size(), {frame->kind()})
                             : Frame::copy_of(head, {frame->kind()}));
      }
      store.spilled += more.size();
    }
    std::vector<FrameRef> read() override {
      is_loaded = !is_loaded;
      if (!is_loaded) return std::exchange(frames, {});
      wake();
      return {};
    }
    void set_parked(bool /*parked*/) override {}
    std::optional<policy::LimitKind> fault() override { return std::nullopt; }

    InstantSpill& store;
    std::function<void()> wake;
    std::vector<FrameRef> frames;
    bool is_loaded = false;
  };
};

struct NoCallouts final : auth::HostCallouts {
  void start_callout(RequestId /*id*/, auth::CalloutKind /*kind*/, Value /*args*/,
                     auth::CalloutCallback /*on_result*/) override {}
  void cancel_callout(RequestId /*id*/) override {}
};

// One run of a router. Destroying it is a crash, unless stop() came first.
struct ResumeRig : RealmFixture {
  struct Options {
    resume::Settings settings;
    auth::Settings auth;
    std::uint64_t memory = std::uint64_t{256} << 20;
    bool spills = true;
    std::filesystem::path file;  // empty for none
  };

  ResumeRig() : ResumeRig(Options{}) {}
  explicit ResumeRig(const Options& options)
      : budget(options.memory),
        outboxes{clock.timers, budget, options.spills ? &spill : nullptr},
        auth(realm, callouts, options.auth),
        registry({realm, outboxes, totals,
                  [this](std::function<void()> task) { tasks.push_back(std::move(task)); }},
                 options.settings) {
    if (options.file.empty()) return;
    file.emplace(
            registry, options.file, [] { return std::optional<Failure>(); }, false)
        .load();
    settle();
  }

  void settle() {
    do {
      for (const auto& task : std::exchange(tasks, {})) task();
      clock.advance({});
    } while (!tasks.empty());
  }

  void advance(Duration time) {
    clock.advance(time);
    settle();
  }

  void stop() {
    realm.shut_down();
    file.value().save(std::chrono::seconds(10));
  }

  FakeClient& open(Serializer serializer = Serializer::json) {
    FakeClient& client = connect({"websocket", "test", serializer});
    client.settle = [this] { settle(); };
    return client;
  }

  // Logs in by ticket if there is an authid. The client has no WELCOME if it was refused.
  FakeClient& login(const Value& extra, const std::string& authid = {},
                    Serializer serializer = Serializer::json) {
    FakeClient& client = open(serializer);
    Value details{{"roles", Value::object()}, {"authextra", extra}};
    if (!authid.empty()) details.update({{"authid", authid}, {"authmethods", {"ticket"}}});
    client.send_message({1, "realm1", details});
    if (!authid.empty()) {
      client.next();
      client.send_message({5, "secret", Value::object()});
    }
    if (!client.received_nothing()) client.welcome = client.next();
    return client;
  }

  FakeClient& resumable(const Value& more = Value::object()) {
    Value extra{{"resume", kId}};
    extra.update(more);
    return login(extra);
  }

  // Reads all that has come: each event's first argument, or a gap notice as "reason topic
  // dropped".
  std::vector<std::string> read(FakeClient& client, bool answers_checkpoints = true) {
    std::vector<std::string> seen;
    settle();
    while (!client.received_nothing()) {
      if (const FrameRef frame = client.inbox.front(); frame->kind() == FrameKind::checkpoint) {
        client.inbox.pop_front();
        if (answers_checkpoints)
          realm.on_confirmed(client.id, policy::checkpoint_in(frame->bytes()).value());
        settle();
        continue;
      }
      const Value event = client.next();
      REQUIRE_MESSAGE(event[0] == 36, event.dump());
      ids.push_back(event[2]);
      const Value& first = event[4][0];
      seen.push_back(first.is_object() ? first["reason"].get<std::string>() + " " +
                                             first["topic"].dump() + " " + first["dropped"].dump()
                                       : first.get<std::string>());
    }
    return seen;
  }

  policy::MemoryBudget budget;
  InstantSpill spill;
  policy::OutboxContext outboxes;
  policy::BacklogTotals totals;
  std::vector<std::function<void()>> tasks;
  NoCallouts callouts;
  auth::AuthService auth;
  meta::TestamentApi testament_api{realm};
  meta::SessionApi session_api{realm};
  meta::RoutingApi routing_api{realm};
  meta::SlowClientApi slow_client_api{realm, {}};
  resume::Registry registry;
  std::optional<resume::StateFile> file;
  std::vector<std::uint64_t> ids;  // of the publications that read() has seen
};

using Seen = std::vector<std::string>;

inline bool has_resumed(const FakeClient& client) {
  return client.welcome.at(2).at("authextra").at("resumed");
}

inline void subscribe_to_gaps(FakeClient& client) { client.subscribe(std::string(realm::kOnGap)); }

}  // namespace spillway::test
