// What one thread hands another in one go, in the order that it was produced.
#pragma once

#include <cstddef>
#include <functional>
#include <variant>
#include <vector>

#include "wamp/frame.hpp"
#include "wamp/held_message.hpp"

namespace spillway::router {

class Link;
class Seat;

using Task = std::function<void()>;

struct Batch {
  // One frame for the next `count` of `recipients`.
  struct Delivery {
    FrameRef frame;
    std::size_t count;
  };

  struct Inbound {
    Seat* seat;
    wamp::HeldMessage message;
  };

  std::vector<std::variant<Delivery, Inbound, Task>> items;
  std::vector<Link*> recipients;
  std::size_t bytes = 0;  // roughly the memory that it holds
};

}  // namespace spillway::router
