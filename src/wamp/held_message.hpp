// A message that owns what its views point to, so that it can wait or cross threads.
#pragma once

#include <vector>

#include "wamp/messages.hpp"

namespace spillway::wamp {

class HeldMessage {
 public:
  explicit HeldMessage(Message message);
  HeldMessage(HeldMessage&&) noexcept = default;
  HeldMessage& operator=(HeldMessage&&) noexcept = default;

  Message& get() { return message_; }
  std::size_t size() const { return storage_.size(); }

 private:
  Message message_;
  std::vector<char> storage_;
};

}  // namespace spillway::wamp
