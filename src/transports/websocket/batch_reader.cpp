#include "transports/websocket/batch_reader.hpp"

#include <utility>

namespace spillway::transports {
namespace {

ParsedFrame bad_batch(std::string_view cause) {
  return ParsedFrame::fault(CloseCode::protocol_error, cause);
}

}  // namespace

ParsedFrame BatchReader::first_of(std::string_view batch) {
  if (batch.empty()) return bad_batch("a batch holds no message");
  if (std::exchange(is_first_, false) && batch.back() == kAutobahnSeparator) {
    separator_ = kAutobahnSeparator;
  }
  rest_ = batch;
  return take();
}

ParsedFrame BatchReader::next() {
  if (!rest_.empty()) return take();
  std::vector<char>().swap(kept_);
  return {};
}

void BatchReader::keep_rest() {
  kept_ = std::vector<char>(rest_.begin(), rest_.end());
  rest_ = {kept_.data(), kept_.size()};
}

ParsedFrame BatchReader::take() {
  std::string_view message;
  if (is_text_) {
    const std::size_t end = rest_.find(separator_);
    if (end == std::string_view::npos) return bad_batch("a batched message does not end in 0x1e");
    message = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
  } else {
    if (rest_.size() < kBatchLengthSize) return bad_batch("a batch ends inside a length");
    const std::size_t size = read_big_endian({rest_.data(), kBatchLengthSize});
    message = rest_.substr(kBatchLengthSize, size);
    if (message.size() < size) return bad_batch("a batched message is longer than its batch");
    rest_.remove_prefix(kBatchLengthSize + size);
  }
  return {.kind = ParsedFrame::Kind::message, .payload = message};
}

}  // namespace spillway::transports
