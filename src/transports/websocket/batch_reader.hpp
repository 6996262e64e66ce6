// Splits a batched WebSocket message into its WAMP messages. Not thread-safe.
#pragma once

#include <string_view>
#include <vector>

#include "transports/io/framing.hpp"

namespace spillway::transports {

class BatchReader {
 public:
  explicit BatchReader(Framing framing) : is_text_(framing == Framing::websocket_text) {}

  // Both return a message or a fault, and next() returns incomplete at the end of the batch. The
  // batch must stay valid until then, or until keep_rest().
  ParsedFrame first_of(std::string_view batch);
  ParsedFrame next();
  void keep_rest();
  bool has_rest() const { return !rest_.empty(); }
  std::size_t kept_size() const { return kept_.size(); }

  // The separator that ended the client's first batch.
  char separator() const { return separator_; }

 private:
  ParsedFrame take();

  std::string_view rest_;
  std::vector<char> kept_;
  bool is_text_;
  char separator_ = kBatchSeparator;
  bool is_first_ = true;
};

}  // namespace spillway::transports
