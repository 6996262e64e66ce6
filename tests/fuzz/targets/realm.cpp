// Four clients in a realm. The input is the listen settings, and then steps: who acts, what they
// do, and that action's choices.
#include <spdlog/spdlog.h>

#include <random>
#include <sstream>

#include "fuzz/realm/fuzz_realm.hpp"
#include "fuzz/realm/value_generator.hpp"
#include "wamp/messages/serializer.hpp"

namespace spillway::fuzz::conversation {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kMaxSteps = 100;

bool matches(const Client::Request& subscription, const std::string& topic) {
  if (subscription.match == "prefix") return topic.starts_with(subscription.uri);
  if (subscription.match != "wildcard") return topic == subscription.uri;
  std::istringstream wanted(subscription.uri + ".");
  std::istringstream given(topic + ".");
  std::string part;
  for (std::string pattern; std::getline(wanted, pattern, '.');) {
    if (!std::getline(given, part, '.') || (!pattern.empty() && pattern != part)) return false;
  }
  return !std::getline(given, part, '.');
}

// One client's turn.
class Step {
 public:
  Step(FuzzRealm& world, Client& client, Input& input)
      : world_(world), client_(client), input_(input), values_(input, client, world.sessions) {}

  void play() {
    static constexpr std::array kActions{&Step::subscribe,   &Step::subscribe_to_meta,
                                         &Step::unsubscribe, &Step::publish,
                                         &Step::broadcast,   &Step::register_procedure,
                                         &Step::unregister,  &Step::call,
                                         &Step::call_more,   &Step::cancel,
                                         &Step::answer,      &Step::call_meta,
                                         &Step::listen,      &Step::accept,
                                         &Step::wait,        &Step::decide,
                                         &Step::slow_down,   &Step::inspect,
                                         &Step::leave};
    (this->*input_.one_of(kActions))();
  }

 private:
  void subscribe_to(const std::string& topic, const Value& options = Value::object()) {
    const Value match = options.value("match", Value());
    client_.ask({MessageType::subscribe, topic, match.is_string() ? match.get<std::string>() : ""},
                options, topic);
  }
  void subscribe() {
    const Value options = values_.dictionary({{"match", 'm'}, {"get_retained", 'b'}});
    subscribe_to(options.contains("match") ? input_.one_of(kPatterns) : input_.one_of(kUris),
                 options);
  }
  void subscribe_to_meta() {
    const std::string topic = input_.one_of(kMetaTopics);
    subscribe_to(topic, {{"match", topic.ends_with('.') ? "prefix" : "exact"}});
  }
  void unsubscribe() {
    const std::uint64_t id = client_.subscription_ids.choose(input_);
    client_.ask({.type = MessageType::unsubscribe, .subject = id}, id);
  }

  void publish() {
    Value options = values_.publish_options();
    options["acknowledge"] = true;
    const char* topic = input_.one_of(kUris);
    client_.ask({MessageType::publish}, options, topic, values_.list("a"));
  }
  // Without options it is clear who must get the event.
  void broadcast() {
    const std::string topic = input_.one_of(kUris);
    for (Client& client : world_.clients) client.events = client.acknowledged = 0;
    client_.ask({MessageType::publish}, Value{{"acknowledge", true}}, topic, values_.list("a"));
    for (const Client& client : world_.clients) {
      const bool is_recipient = client_.acknowledged == 1 && client.is_open && &client != &client_;
      std::size_t expected = 0;
      for (const auto& [id, subscription] : client.subscriptions) {
        if (is_recipient && matches(subscription, topic)) ++expected;
      }
      require(client.events == expected, "an event reaches each matching subscription once");
    }
  }

  void register_procedure() {
    const Value options = values_.dictionary(
        {{"invoke", 'i'}, {"match", 'm'}, {"disclose_caller", 'b'}, {"forward_timeout", 'b'}});
    client_.ask({MessageType::register_}, options,
                options.contains("match") ? input_.one_of(kPatterns) : input_.one_of(kUris));
  }
  void unregister() {
    const std::uint64_t id = client_.registration_ids.choose(input_);
    client_.ask({.type = MessageType::unregister, .subject = id}, id);
  }
  void call() {
    const Value options = values_.dictionary({{"receive_progress", 'b'},
                                              {"timeout", 'n'},
                                              {"progress", 'b'},
                                              {"disclose_me", 'b'},
                                              {"ppt_scheme", 'w'}});
    const char* procedure = input_.one_of(kUris);
    client_.ask({MessageType::call, wamp::is_set(options, "progress") ? "unfinished" : ""}, options,
                procedure, values_.list("a"));
  }
  void call_more() {
    for (auto& [id, request] : client_.unanswered) {
      if (request.uri != "unfinished") continue;
      const bool goes_on = input_.flag();
      if (!goes_on) request.uri.clear();
      return client_.send_value({48, id, {{"progress", goes_on}}, "a", values_.list("a")});
    }
  }
  void cancel() {
    const std::uint64_t request = client_.last_request - input_.below(3);
    client_.send_value({49, request, values_.dictionary({{"mode", 'c'}})});
  }
  void answer() {
    const std::uint64_t id = client_.invocation_ids.choose(input_);
    const Value options = values_.dictionary({{"progress", 'b'}, {"ppt_scheme", 'w'}});
    const char* error = input_.one_of(std::array{"", "wamp.error.unavailable", "app.error"});
    if (*error == '\0') return client_.send_value({70, id, options, values_.list("a")});
    client_.send_value({8, 68, id, options, error, values_.list("a")});
  }

  void call_procedure(const Procedure& procedure) {
    const Value args = values_.list(procedure.args);
    client_.ask({MessageType::call, procedure.uri}, Value::object(), procedure.uri, args,
                values_.dictionary(procedure.kwargs));
  }
  void call_meta() { call_procedure(meta_procedures()[input_.below(meta_procedures().size())]); }
  void listen() {
    subscribe_to("spillway.listen.on_offer");
    call_procedure(meta_procedures()[0]);
    world_.clock.advance(milliseconds(1));
  }
  void accept() {
    world_.clock.advance(milliseconds(1));
    call_procedure(meta_procedures()[1]);
  }

  void wait() {
    world_.clock.advance(milliseconds(input_.one_of(std::array{1, 50, 2000, 10'000})));
    for (Client& client : world_.clients) client.answer_reports();
  }
  void decide() { world_.arbiter.decide(!input_.flag()); }
  void slow_down() {
    client_.is_slow = !client_.is_slow;
    if (client_.is_slow) return world_.realm.on_slow(client_.id, policy::LimitKind::max_events, {});
    world_.realm.on_recovered(client_.id, 0);
  }
  void inspect() { world_.check_owners(input_.one_of(kUris)); }
  void leave() {
    // GOODBYE, ABORT, and a message that only a router may send.
    const int type = input_.one_of(std::array{0, 6, 3, 2});
    if (type == 0) return world_.disconnect(client_);
    client_.send_value(type == 2 ? Value{type, 1, Value::object()}
                                 : Value{type, Value::object(), "a"});
  }

  FuzzRealm& world_;
  Client& client_;
  Input& input_;
  ValueGenerator values_;
};

// Each slot has its own serializer, size limit and features.
Client& join_client(FuzzRealm& world, std::size_t slot) {
  static const Value kPlain = Value::parse(R"({"roles": {"callee": {}}})");
  static const Value kAdvanced = Value::parse(R"({"roles": {
      "publisher": {"features": {"payload_passthru_mode": true}},
      "caller": {"features": {"payload_passthru_mode": true}},
      "callee": {"features": {"payload_passthru_mode": true, "call_canceling": true,
                 "progressive_call_results": true, "progressive_call_invocations": true}}}})");
  return world.join(wamp::kSerializers[slot % 3], slot == 1 ? 1024 : SIZE_MAX,
                    slot % 2 == 0 ? kAdvanced : kPlain);
}

void run(std::string_view bytes) {
  spdlog::set_level(spdlog::level::off);
  Input input(bytes);
  FuzzRealm world({.scheduler = static_cast<listen::SchedulerKind>(input.below(5)),
                   .linger = milliseconds(input.flag() ? 100 : 0),
                   .max_listeners = 3,
                   .max_offers = 2});
  world.arbiter.at_once = !input.flag();
  std::array<Client*, 4> slots{};
  for (std::size_t step = 0; step < kMaxSteps && !input.empty(); ++step) {
    const std::size_t slot = input.below(slots.size());
    if (slots[slot] == nullptr || !slots[slot]->is_open) slots[slot] = &join_client(world, slot);
    Step(world, *slots[slot], input).play();
    world.check_invariants();
  }
  if (bytes.size() % 8 == 0) world.realm.shut_down();
  world.check_teardown();
}

Seeds seeds() {
  using namespace std::string_literals;
  Seeds seeds{
      // A subscriber, two listeners, an accept, a publication, and the owner's end.
      "\0\0\0"
      "\0\0\0\0\3\1\3\1\14\0\0\2\14\0\0\1\15\0\1\4\0\0\0\21\0\1\22\0\2\15\0\0\21\0"s,
      // A callee, a progressive call and its answers.
      "\0\0\0"
      "\0\5\0\0\2\7\5\0\0\0\0\2\10\0\0\0\12\0\1\0\0\0\0\12\0\0\0\0"s,
  };
  std::mt19937 random(1);
  while (seeds.size() < 20) {
    std::string& seed = seeds.emplace_back(150, '\0');
    for (char& byte : seed) byte = static_cast<char>(random() % 2 == 0 ? 0 : random());
  }
  return seeds;
}

const Target kTarget("realm", run, seeds);

}  // namespace
}  // namespace spillway::fuzz::conversation
