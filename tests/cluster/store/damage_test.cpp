// Events whose stored bytes have changed, and the format that lets the store notice.
#include <random>

#include "base/text.hpp"
#include "cluster/names.hpp"
#include "cluster/store/rig.hpp"

namespace spillway::cluster::jetstore {
namespace {

struct DamageRig : StoreCluster {
  DamageRig() : StoreCluster(shared_server()) {}

  // Each event's sequence, or "!" for a corrupt one.
  static std::string outline(const Page& page) {
    std::string text;
    for (const Event& event : page.events)
      text += event.is_corrupt ? "! " : std::to_string(event.sequence) + " ";
    return text;
  }
  // The node then gets the messages of that kind of stream with a byte changed, where `place` gives
  // one for the message's sequence and size.
  static void flip_bytes(StoreNode& node, const std::string& stream,
                         std::function<std::optional<std::size_t>(Sequence, std::size_t)> place) {
    node.tap->edited = "MSG.GET." + stream;
    node.tap->edit_reply = [place = std::move(place)](const std::string& text) {
      Value reply = Value::parse(text);
      Value& message = reply.at("message");
      std::string data = from_base64(message.at("data").get<std::string>()).value();
      if (const auto at = place(message.at("seq"), data.size())) data[*at] ^= 0x21;
      message["data"] = to_base64(data);
      return reply.dump();
    };
  }
  std::uint64_t format_of_event(StoreNode& node, Sequence sequence) {
    const auto reply = loop.call(*node.bus, "STREAM.MSG.GET." + events, {{"seq", sequence}});
    return format_of(nats::found_in(reply)->value().data);
  }

  const std::string events = events_stream(prefix_of(settings, realm), "s");
};

TEST_CASE_FIXTURE(DamageRig, "events with a changed byte are corrupt, and the others are read") {
  const unsigned seed = std::random_device{}();
  CAPTURE(seed);
  std::mt19937 random(seed);
  join().append_all(std::vector<std::string>(200, "t"));
  StoreNode& reader = join();
  flip_bytes(reader, events, [&](Sequence sequence, std::size_t size) {
    return sequence % 2 == 0 ? std::optional(random() % size) : std::nullopt;
  });
  std::string expected;
  for (int sequence = 1; sequence < 200; sequence += 2)
    expected += std::to_string(sequence) + " ! ";
  CHECK(outline(reader.read()) == expected);
  CHECK(outline(reader.ask<Page>(&Store::read, "s", Query{{1, 4}, {9}, false, TopicFilter{"u"}})) ==
        "! ! ");

  const QueueName queue{"s", "q"};
  reader.ask<std::optional<QueueSettings>>(&Store::open_queue, queue, QueueSettings{});
  const auto leases = reader.ask<FetchResult>(&Store::fetch, queue, BatchLimit{2}, kNoon).leases;
  REQUIRE(leases.size() == 2);
  CHECK(leases[1].event.is_corrupt);
  CHECK(leases[1].event.sequence == 2);

  // Another replica may have them intact.
  reader.tap->edited.clear();
  CHECK(outline(reader.read("s", 199)) == "199 200 ");
  CHECK(outline(reader.ask<Page>(&Store::read, "s", Query{{1, 4}, {9}, false, TopicFilter{"u"}})) ==
        "");
}

TEST_CASE_FIXTURE(DamageRig, "an event is corrupt if a chunk has changed, or NATS has no message") {
  StoreNode& node = join();
  for (const std::size_t padding : {0U, 300'000U, 0U, 0U})
    node.ask<AppendResult>(&Store::append, "s", numbered(1, kNoon, padding), AppendConditions{});
  REQUIRE(loop.call(*node.bus, "STREAM.MSG.DELETE." + events, {{"seq", 3}, {"no_erase", true}}));
  flip_bytes(node, bodies_stream(prefix_of(settings, realm), "s"), [](Sequence chunk, std::size_t) {
    return chunk == 2 ? std::optional<std::size_t>(9) : std::nullopt;
  });
  CHECK(outline(node.ask<Page>(&Store::read, "s", Query{{1, 2}, {9}})) == "1 ! ");
  CHECK(outline(node.read("s", 3)) == "! 4 ");
}

TEST_CASE_FIXTURE(DamageRig, "the store keeps format 1 until the last silent member has gone") {
  const MemberId earlier_release{9};
  members = {MemberId{1}, MemberId{2}, earlier_release};
  StoreNode& a = start();
  StoreNode& b = join();
  const QueueName queue{"s", "q"};
  const QueueSettings filtered{.filter = TopicFilter{"u"}};
  b.append_all({"t", "u"});
  CHECK(format_of_event(b, 2) == 1);
  const auto refused = b.attempt<std::optional<QueueSettings>>(&Store::open_queue, queue, filtered);
  REQUIRE_FALSE(refused);
  CHECK(doctest::String(refused.error().message.c_str()) == doctest::Contains("earlier release"));

  a.membership.others.pop_back();
  b.membership.others.pop_back();
  notify_watchers();
  loop.run_until([&] {
    return bool(b.attempt<std::optional<QueueSettings>>(&Store::open_queue, queue, filtered));
  });
  b.append_all({"u"});
  CHECK(format_of_event(b, 3) == 2);
  CHECK(b.ask<FetchResult>(&Store::fetch, queue, BatchLimit{9}, kNoon).leases.size() == 2);
}

}  // namespace
}  // namespace spillway::cluster::jetstore
