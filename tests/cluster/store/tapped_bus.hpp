// Lets a test count a store's requests, hold them back, and change their replies.
#pragma once

#include <utility>
#include <vector>

#include "cluster/relay_bus.hpp"

namespace spillway::cluster {

class TappedBus final : public RelayBus {
 public:
  using RelayBus::RelayBus;

  void request(const std::string& subject, std::string_view data, const Headers& headers,
               Duration timeout, Callback callback) override {
    if (!counted.empty() && subject.find(counted) != std::string::npos) ++count;
    if (!edited.empty() && subject.find(edited) != std::string::npos) {
      callback = [edit = edit_reply, to = std::move(callback)](const auto& reply) {
        if (!reply) return to(reply);
        const std::string text = edit(std::string((*reply)->data));
        const BusMessage message{.data = text};
        to(&message);
      };
    }
    if (held.empty() || subject.find(held) == std::string::npos)
      return real.request(subject, data, headers, timeout, std::move(callback));
    waiting.emplace_back([=, this, data = std::string(data)] {
      real.request(subject, data, headers, timeout, callback);
    });
  }

  // Sends the requests that were held back so far.
  void release() {
    for (const auto& send : std::exchange(waiting, {})) send();
  }

  // Each is a part of the subjects that it applies to, or empty for none.
  std::string counted, held, edited;
  std::size_t count = 0;
  std::function<std::string(std::string)> edit_reply;
  std::vector<std::function<void()>> waiting;
};

}  // namespace spillway::cluster
