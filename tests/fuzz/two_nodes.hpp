// Two simulated nodes that each have a client, for the targets that damage what a node receives.
#pragma once

#include "base/log.hpp"
#include "cluster/simulation.hpp"
#include "fuzz/target.hpp"

namespace spillway::fuzz {

struct TwoNodes : test::Simulation {
  TwoNodes() {
    spdlog::set_level(spdlog::level::off);
    near.subscribe("news");
    near.register_procedure("near");
    far.register_procedure("far");
  }

  // Session ids are random, so an input has fixed ones, which this exchanges with the real ones.
  std::string with_ids_swapped(std::string_view bytes) const {
    std::string swapped(bytes);
    for (const auto& [id, fixed] : {std::pair{near.id, kNear}, std::pair{far.id, kFar}}) {
      const std::string one = cluster::wire::join(id);
      const std::string other = cluster::wire::join(fixed);
      for (std::size_t at = 0; at + one.size() <= swapped.size(); ++at) {
        const bool is_one = swapped.compare(at, one.size(), one) == 0;
        if (is_one || swapped.compare(at, one.size(), other) == 0) {
          swapped.replace(at, one.size(), is_one ? other : one);
        }
      }
    }
    return swapped;
  }

  // Whatever has become of the cluster, the node routes between its own new clients.
  void require_serving() {
    a.node.status();
    test::FakeClient& subscriber = a.join();
    test::FakeClient& publisher = a.join();
    subscriber.send_json(R"([32, 1, {}, "still.serving"])");
    publisher.publish("still.serving", {"yes"});
    advance(cluster::kMaxHold);
    require(!subscriber.inbox.empty() && subscriber.inbox.back()->bytes().ends_with(R"(["yes"]])"),
            "the node still serves its clients");
  }

  static constexpr SessionId kNear{0x0011111111111111};
  static constexpr SessionId kFar{0x0012222222222222};

  test::SimulatedNode& a = add("a");
  test::SimulatedNode& b = add("b");
  test::FakeClient& near = a.join();
  test::FakeClient& far = b.join();
};

}  // namespace spillway::fuzz
