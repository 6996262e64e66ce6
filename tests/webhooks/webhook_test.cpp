// Webhooks on a real queue, with an endpoint and clocks that the test controls.
#include "streams/rig.hpp"
#include "webhooks/service.hpp"

namespace spillway::webhooks {
namespace {

using namespace std::chrono_literals;
using test::json;
using Http = transports::HttpClient;

Settings billing() { return {.stream = "orders", .queue = "billing", .url = "http://billing/"}; }

struct WebhookRig : streams::StreamsRig {
  struct Pending {
    Http::Request request;
    Http::Callback respond;
    Value body() const { return json(request.body.value_or("null")); }
  };

  void configure(const std::vector<Settings>& settings_of_each) {
    webhooks.reconfigure(settings_of_each);
    run();
  }
  // Lets the realm, the store and the webhooks answer each other, while no time passes.
  void run() {
    for (int turn = 0; turn < 8; ++turn) {
      clock.advance({});
      store->flush();
    }
  }
  void wait(Milliseconds time) {
    for (constexpr Milliseconds kStep{250}; time > 0ms; time -= kStep) {
      clock.advance(std::min(time, kStep));
      run();
    }
  }
  void order(int count = 1) {
    publish("order.new", count);
    run();
  }
  // Answers the oldest request, and returns its body.
  Value respond(const Expected<Http::Response>& response) {
    REQUIRE_FALSE(pending.empty());
    const Pending oldest = std::move(pending.front());
    pending.pop_front();
    oldest.respond(response);
    run();
    return oldest.body();
  }
  Value respond(int status) { return respond(Http::Response{status}); }
  Value stats() { return call(admin, "queue.stats", R"(["orders", "billing"])"); }
  static Value stats_of(int waiting, int in_flight, int dead) {
    return {{"pending", waiting}, {"in_flight", in_flight}, {"dead", dead}};
  }

  bool is_ready = true;
  std::deque<Pending> pending;
  test::FakeClient& admin = client();
  Service webhooks{
      {realm,
       [this](Http::Request request, Http::Callback callback) {
         pending.push_back({std::move(request), std::move(callback)});
       },
       [] { return std::chrono::sys_seconds{1'700'000'000s}; }, [this] { return is_ready; }},
      {}};
};

TEST_CASE_FIXTURE(WebhookRig, "a 2xx acknowledges the event, whose payload is sent as written") {
  configure({billing()});
  publisher.send_json(R"([16, 1, {}, "order.new", [20.00, 18446744073709551617], {"b":1,"a":2}])");
  run();
  REQUIRE(pending.size() == 1);
  const std::string body = pending.front().request.body.value_or("");
  CHECK(body.find(R"("args":[20.00, 18446744073709551617],"kwargs":{"b":1,"a":2})") != body.npos);
  CHECK(stats() == stats_of(0, 1, 0));

  const Value event = respond(204);
  CHECK(event["topic"] == "order.new");
  CHECK(event["attempt"] == 1);
  CHECK_FALSE(event.contains("delivery"));
  CHECK(stats() == stats_of(0, 0, 0));
}

TEST_CASE_FIXTURE(WebhookRig, "failures come again with growing pauses, and end as a dead letter") {
  Settings three = billing();
  three.max_attempts = 3;
  configure({three});
  order();
  const std::vector<std::string> headers = pending.front().request.headers;
  respond(500);
  wait(1400ms);
  CHECK(pending.empty());
  wait(700ms);
  REQUIRE(pending.size() == 1);
  CHECK(pending.front().request.headers == headers);  // and so the same webhook-id
  CHECK(respond(302)["attempt"] == 2);
  wait(4400ms);
  CHECK(pending.empty());
  wait(1700ms);
  CHECK(respond(Failure{"timed out"})["attempt"] == 3);
  CHECK(stats() == stats_of(0, 0, 1));

  meta::Metrics metrics;
  webhooks.add_metrics(metrics);
  CHECK(metrics.text().find(R"(queue="billing",outcome="retried"} 2)") != std::string::npos);
  CHECK(metrics.text().find(R"(queue="billing",outcome="dead"} 1)") != std::string::npos);
}

TEST_CASE_FIXTURE(WebhookRig, "Retry-After on a 429 holds back every event, and uses no attempt") {
  configure({billing()});
  order();
  respond(Http::Response{.status = 429, .retry_after = 45s});
  order();
  wait(44s);  // longer than the queue's own timeout
  CHECK(pending.empty());
  wait(2s);
  CHECK(each("attempt", {respond(200), respond(200)}) == json("[1, 2]"));
  CHECK(stats() == stats_of(0, 0, 0));
}

TEST_CASE_FIXTURE(WebhookRig, "Retry-After on another status delays only its own event") {
  configure({billing()});
  order();
  respond(Http::Response{.status = 409, .retry_after = 10s});
  order();
  CHECK(respond(200)["sequence"] == 2);
  wait(9s);
  CHECK(pending.empty());
  wait(2s);
  CHECK(respond(200)["sequence"] == 1);
}

TEST_CASE_FIXTURE(WebhookRig, "an endpoint that hangs holds only its own share of events") {
  Settings hanging = billing();
  hanging.max_in_flight = 2;
  Settings other = billing();
  other.queue = "audit";
  other.url = "http://audit/";
  configure({hanging, other});
  order(5);
  const auto to = [&](const std::string& url) {
    return std::ranges::count(pending, url, [](const Pending& one) { return one.request.url; });
  };
  CHECK(to(hanging.url) == 2);
  CHECK(to(other.url) == 5);
  CHECK(stats() == stats_of(3, 2, 0));
}

TEST_CASE_FIXTURE(WebhookRig, "a webhook whose session is killed joins again") {
  configure({billing()});
  order();
  CHECK(call(admin, "queue.stats", R"(["orders", "billing"])")["in_flight"] == 1);
  for (realm::Session* session : realm.sessions()) {
    if (session->identity.authid == "webhook.billing") realm.close(*session, {});
  }
  run();
  respond(200);  // too late to count
  wait(1500ms);
  CHECK(respond(200)["attempt"] == 2);
  CHECK(stats() == stats_of(0, 0, 0));
}

TEST_CASE_FIXTURE(WebhookRig, "a reload changes the URL, and a removal kills no event") {
  Settings once = billing();
  once.max_attempts = 1;
  configure({once});
  once.url = "http://moved/";
  configure({once});
  order();
  CHECK(pending.front().request.url == "http://moved/");

  const std::size_t sessions = realm.sessions().size();
  configure({});
  respond(500);
  wait(3s);
  CHECK(realm.sessions().size() == sessions - 1);
  CHECK(pending.empty());
  CHECK(stats() == stats_of(1, 0, 0));
}

TEST_CASE_FIXTURE(WebhookRig, "a webhook waits until its realm is ready") {
  is_ready = false;
  configure({billing()});
  order();
  CHECK(pending.empty());
  is_ready = true;
  wait(1s);
  CHECK(pending.size() == 1);
}

TEST_CASE_FIXTURE(WebhookRig, "a webhook can start now, with only some topics") {
  order();
  Settings some = billing();
  some.topic = "order.new";
  some.starts_now = true;
  configure({some});
  publish("order.paid", 1);
  order();
  CHECK(respond(200)["sequence"] == 3);
  CHECK(pending.empty());
}

TEST_CASE_FIXTURE(WebhookRig, "a webhook gets an earlier event that excludes some session") {
  publish("order.new", 1, {{"exclude", {123}}});
  publish("order.new", 1, {{"eligible", {123}}});
  configure({billing()});
  CHECK(respond(200)["sequence"] == 1);
  CHECK(pending.empty());
}

TEST_CASE("the pause has a ceiling, also when the endpoint asks for more") {
  CHECK(retry_delay(billing(), 1, 0, {}) == 2s);
  CHECK(retry_delay(billing(), 3, 1, {}) == 13500ms);
  CHECK(retry_delay(billing(), 100'000, 0, {}) == 6h);
  CHECK(retry_delay(billing(), 1, 0, std::chrono::seconds::max()) == 24h);
}

}  // namespace
}  // namespace spillway::webhooks
