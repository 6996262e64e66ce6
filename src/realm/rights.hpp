// What a session's role lets it do, for decisions that cannot wait: which events a pattern may
// yield, which calls a pattern may take, and which topics a listener may be offered.
#pragma once

#include <cstdint>
#include <string_view>

namespace spillway::realm {

enum class Action : std::uint8_t { publish, subscribe, register_, call };

class Rights {
 public:
  virtual ~Rights() = default;
  // For one concrete URI. It is asked on the realm's thread, and must not call the realm.
  virtual bool allow(Action action, std::string_view uri) const = 0;
};

}  // namespace spillway::realm
