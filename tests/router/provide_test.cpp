#include <spillway/scheduler.hpp>

#include "config/config.hpp"
#include "support/suite.hpp"

namespace spillway::test {
namespace {

using namespace std::chrono_literals;
using Log = Collector<std::string>;
using Lines = std::vector<std::string>;

auto accept_into(Log& log) {
  return [&log](const Offer& offer) {
    offer.accept([&log, topic = offer.topic()](std::uint64_t) { log.add("start " + topic); },
                 [&log](std::string_view reason) { log.add(std::string(reason)); });
  };
}

void ignore(const Event& /*event*/) {}

TEST_CASE("a provider is started and stopped as its topic is wanted") {
  on_every_transport([](RouterRig& rig) {
    Log log;
    Client feed = rig.connect();
    Client consumer = rig.connect();
    const Provider provider = feed.provide("px.", accept_into(log));
    const Subscription first = consumer.subscribe("px.a", ignore);
    log.wait_for(1);
    consumer.unsubscribe(first);
    log.wait_for(2);
    consumer.subscribe("px.b", ignore);
    log.wait_for(3);
    provider.release("px.b");
    log.wait_for(5);
    provider.stop();
    CHECK(log.items() ==
          Lines{"start px.a", "unwanted", "start px.b", "released", "start px.b", "stopped"});
    CHECK(error_of([&] { provider.ready(); }) == "wamp.error.invalid_argument");
  });
}

TEST_CASE("a hung handler stops the heartbeat, and its topic moves") {
  Log hung_log;
  Log spare_log;
  Latch latch;
  Router router;
  Client hung = router.connect();
  Client spare = router.connect();
  Client consumer = router.connect();
  hung.provide("px.", accept_into(hung_log), {.heartbeat = 500ms});
  consumer.subscribe("px.a", ignore);
  hung_log.wait_for(1);
  spare.provide("px.", accept_into(spare_log));

  hung.subscribe("hang", [&](const Event&) { latch.pass(); });
  consumer.publish("hang");
  CHECK(spare_log.first() == "start px.a");
  latch.open();
  CHECK(hung_log.wait_for(2)[1] == "heartbeat");

  spare.leave();
  CHECK(spare_log.items().back() == "session_ended");
  CHECK(hung_log.wait_for(3)[2] == "start px.a");
}

TEST_CASE("an offer may be answered later, a dropped one moves on, and a drain hands over") {
  Log log;
  Collector<Offer> offers;
  Router router({.config = "[[realm]]\nlisten = {offer_timeout = '1h', rediscover = '1ms'}"});
  Client feed = router.connect();
  Client consumer = router.connect();
  const Provider careless = feed.provide("px.", [](const Offer&) {});
  const Provider patient = feed.provide("px.", offers.sink());
  consumer.subscribe("px.a", ignore);
  accept_into(log)(offers.first());
  log.wait_for(1);
  careless.stop();

  Client successor = router.connect();
  successor.provide("px.", accept_into(log));
  patient.drain();
  CHECK(std::ranges::count(log.wait_for(3), "drain") == 1);
  CHECK(consumer.call("spillway.listen.get", "px.a").value()["owners"][0]["session"] ==
        successor.session_id());
  CHECK(error_of([&] { feed.provide("a..b", offers.sink()); }) == "wamp.error.invalid_argument");
}

TEST_CASE("the host's scheduler chooses, and a wrong choice still leaves the topic an owner") {
  struct Newest : Scheduler {
    std::size_t choose(const Demand& demand, std::span<const Candidate> candidates) override {
      return demand.topic == "px.wrong" ? candidates.size() : candidates.size() - 1;
    }
  };
  Log oldest;
  Log newest;
  Router router({.make_scheduler = [](const std::string&) { return std::make_shared<Newest>(); }});
  Client feed = router.connect();
  Client consumer = router.connect();
  feed.provide("px.", accept_into(oldest));
  feed.provide("px.", accept_into(newest));
  for (const char* topic : {"px.a", "px.b", "px.wrong"}) consumer.subscribe(topic, ignore);
  CHECK(newest.wait_for(2) == Lines{"start px.a", "start px.b"});
  CHECK(oldest.first() == "start px.wrong");
}

TEST_CASE("each key of [realm.listen] reaches its setting") {
  const auto config = config::load_config({.config = R"([[realm]]
    [realm.listen]
    scheduler = "hash_topic"
    offer_timeout = "1s"
    rediscover = "2s"
    linger = "3s"
    max_listeners = 4
    max_offers = 5)"});
  REQUIRE(config);
  const auto& listen = config->realms.at(0).listen;
  CHECK(listen.scheduler == listen::SchedulerKind::hash_topic);
  CHECK((listen.offer_timeout == 1s && listen.rediscover == 2s && listen.linger == 3s));
  CHECK(listen.max_listeners == 4);
  CHECK(listen.max_offers == 5);
  CHECK_FALSE(config::load_config({.config = "[[realm]]\nlisten.scheduler = 'fastest'"}));
}

}  // namespace
}  // namespace spillway::test
