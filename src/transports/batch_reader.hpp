// Takes the WAMP messages out of one message of a batched WebSocket. One thread at a time.
#pragma once

#include <string_view>
#include <vector>

#include "transports/framing.hpp"

namespace spillway::transports {

class BatchReader {
 public:
  explicit BatchReader(Framing framing) : is_text_(framing == Framing::websocket_text) {}

  // Each yields a message or a fault, and next() yields incomplete at the end of the batch. The
  // batch must last until then, or until keep_rest().
  Incoming first_of(std::string_view batch);
  Incoming next();
  void keep_rest();

  // The one that the client's first batch ended in.
  char separator() const { return separator_; }

 private:
  Incoming take();

  std::string_view rest_;
  std::vector<char> kept_;
  bool is_text_;
  char separator_ = kBatchSeparator;
  bool is_first_ = true;
};

}  // namespace spillway::transports
