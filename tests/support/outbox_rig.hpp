// A test fixture: an outbox on a manual clock, with a sink that accepts only what the test allows.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "policy/outbox.hpp"
#include "support/manual_clock.hpp"

namespace spillway::test {

class OutboxRig : public policy::Outbox::Owner, public policy::FrameSink {
 public:
  static constexpr SubscriptionId kOnGap{999};

  explicit OutboxRig(policy::OutboxContext& context) : outbox(context, *this, *this, peer) {}

  // Its message is [36, subscription, serial, {}, [topic, padding]].
  static FrameRef event(std::uint64_t subscription, std::uint64_t serial,
                        const std::string& topic = "", std::size_t padding = 0,
                        FrameKind kind = FrameKind::event) {
    const std::string text = "[36," + std::to_string(subscription) + "," + std::to_string(serial) +
                             ",{},[\"" + topic + "\",\"" + std::string(padding, 'x') + "\"]]";
    const std::string pattern = "topic" + std::to_string(subscription);
    return Frame::copy_of(kind >= FrameKind::too_large ? "" : text,
                          {kind, SubscriptionId{subscription}, {}, pattern, topic});
  }
  // The same event, which must come from event(), for another subscription.
  static FrameRef sharing(const FrameRef& base, std::uint64_t subscription) {
    const std::size_t tail_size = base->size() - base->bytes().find(',', 4);
    const std::string pattern = "topic" + std::to_string(subscription);
    return Frame::with_base(
        "[36," + std::to_string(subscription), base, tail_size,
        {base->kind(), SubscriptionId{subscription}, {}, pattern, base->label().topic});
  }
  static FrameRef reply(std::uint64_t serial) {
    return Frame::copy_of("[17," + std::to_string(serial) + ",1]");
  }
  static FrameRef gap_switch(bool on) {
    return on ? Frame::copy_of("[33,1,999]", {FrameKind::gap_notices_on, kOnGap})
              : Frame::copy_of("[35,1]", {FrameKind::gap_notices_off, kOnGap});
  }

  // Flushes until the outbox schedules no further flush.
  void flush_all() {
    while (std::exchange(flush_scheduled, false)) outbox.flush();
  }
  void push(const FrameRef& frame) {
    outbox.push(frame);
    flush_all();
  }
  // The sink takes this many more frames.
  void allow(std::size_t frames) {
    room += frames;
    outbox.on_writable();
    flush_all();
  }

  // What the sink got, in short: "e3" for event 3, "r4" for reply 4, "gap2" for two dropped.
  std::string transcript() const {
    std::string text;
    for (const Value& message : received) {
      if (message[0] == 17) text += " r" + message[1].dump();
      if (message[0] != 36) continue;
      text += message[1] == kOnGap ? " gap" + message[4][0]["dropped"].dump()
                                   : " e" + message[2].dump();
    }
    return text.empty() ? text : text.substr(1);
  }

  std::size_t write(std::span<const FrameRef> frames) override {
    const std::size_t taken = std::min(room, frames.size());
    room -= taken;
    ++writes;
    for (const FrameRef& frame : frames.first(taken)) {
      received.push_back(Value::parse(frame->flattened()->bytes()));
    }
    return taken;
  }

  void schedule_flush() override { flush_scheduled = true; }
  std::function<void()> flush_waker() override {
    return [this] { schedule_flush(); };
  }
  void on_slow(policy::LimitKind limit, const policy::BacklogReport& /*report*/) override {
    CHECK_FALSE(std::exchange(slow, true));
    notices.push_back("slow " + std::string(name_of(limit)));
  }
  void on_recovered(std::uint64_t dropped) override {
    CHECK(std::exchange(slow, false));
    notices.push_back("recovered " + std::to_string(dropped));
  }
  void on_evicted(policy::LimitKind reason) override {
    evicted = true;
    notices.push_back("evicted " + std::string(name_of(reason)));
  }
  void on_congested(bool is_congested) override { congested = is_congested; }
  void on_low_watermark(const std::weak_ptr<policy::Producer>& producer) override {
    notices.emplace_back(producer.expired() ? "ended producer" : "low watermark");
  }

  policy::PeerInfo peer{"test", "", Serializer::json};
  std::size_t room = 0;
  std::size_t writes = 0;
  std::vector<Value> received;
  std::vector<std::string> notices;
  bool flush_scheduled = false;
  bool slow = false;
  bool evicted = false;
  bool congested = false;
  policy::Outbox outbox;
};

}  // namespace spillway::test
