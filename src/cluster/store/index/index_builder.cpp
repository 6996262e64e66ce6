#include "cluster/store/index/index_builder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

// A shorter stream is quick to read whole, and gets no index.
constexpr std::uint64_t kMinIndexedBlocks = 2;
constexpr std::uint64_t kBlocksPerCheckpoint = 16;
constexpr std::uint64_t kBlocksBetweenPolls = 8;
constexpr std::uint64_t kBlocksWorthLogging = 64;
constexpr unsigned kPollsPerRun = 5;  // at most, once there is an index

}  // namespace

IndexBuilder::IndexBuilder(TopicIndex& index)
    : index_(index),
      storage_(index.storage),
      shape_(index.shape),
      step_timer_(storage_.requester.timers, [this] { std::exchange(next_step_, nullptr)(); }) {}

std::uint64_t IndexBuilder::first_unindexed() {
  return std::max(index_.stored_blocks(), shape_.block_of(storage_.known_range().first));
}

std::uint64_t IndexBuilder::blocks_to_index() {
  const SequenceRange retained = storage_.known_range();
  if (retained.last + 1 - retained.first < kMinIndexedBlocks * shape_.block_size) return 0;
  const std::uint64_t whole = retained.last / shape_.block_size;
  return whole - std::min(whole, first_unindexed());
}

void IndexBuilder::poll(bool leads) {
  // Another leader may write records, and a rewind leaves some that are about no event.
  if (!std::exchange(leads_, leads) || rewinds_ != storage_.rewinds()) expires_after_ = 0;
  const Sequence first = storage_.known_range().first;
  firsts_ = {std::min(firsts_[1], first), std::min(firsts_[2], first), first};
  if (!leads_ || busy_) return;
  const bool may_expire = firsts_.front() > std::max(expires_after_, shape_.block_size);
  // A run also finds out that the index has been deleted.
  const bool is_due = ++polls_ % kPollsPerRun == 0 && index_.stored_blocks() > 0;
  if (may_expire || is_due || blocks_to_index() > 0) run();
}

void IndexBuilder::on_growth() {
  if (leads_ && !busy_ && !has_failed_ && blocks_to_index() >= kBlocksBetweenPolls) run();
}

Done IndexBuilder::step(std::function<void()> then) {
  return [this, then = std::move(then)](const Expected<std::monostate>& result) {
    if (!result) return on_failure(result.error());
    next_step_ = [this, then] {
      busy_ = leads_ && rewinds_ == storage_.rewinds();
      if (busy_) then();
    };
    step_timer_.start({});
  };
}

void IndexBuilder::run() {
  busy_ = true;
  has_failed_ = false;
  rewinds_ = storage_.rewinds();
  const Done go = step([this] {
    if (blocks_to_index() == 0) return expire();
    if (index_.stored_blocks() > 0) return begin_batch();
    index_.records.create(step([this] { begin_batch(); }));
  });
  step([this, go] {
    storage_.query_retained(or_fail<SequenceRange>(go, [this, go] { index_.refresh(go); }));
  })(kDone);
}

void IndexBuilder::begin_batch() {
  const SequenceRange retained = storage_.checked_range();
  next_block_ = first_unindexed();
  batch_end_ = std::min(retained.last / shape_.block_size, next_block_ + kBlocksPerCheckpoint);
  if (blocks_to_index() >= kBlocksWorthLogging && !std::exchange(is_catching_up_, true)) {
    spdlog::info(
        "stream {}: indexing {} events by topic; until then, reads with a filter are slower",
        quote(storage_.name()), retained.last - next_block_ * shape_.block_size);
  }
  if (next_block_ >= batch_end_) return expire();
  expires_after_ = std::min(expires_after_, shape_.range_of(next_block_).last);
  next_block();
}

void IndexBuilder::next_block() {
  if (next_block_ < batch_end_) {
    return index_.get_blocks({next_block_}, 0,
                             [this](const TopicIndex::Blocks& blocks, const auto& /*not asked*/) {
                               complete_block(blocks.front());
                             });
  }
  index_.put_checkpoint(batch_end_, rewinds_, step([this] {
                          failing_since_ = Instant::max();
                          has_warned_ = false;
                          if (blocks_to_index() == 0 && std::exchange(is_catching_up_, false))
                            spdlog::info("stream {}: the index is complete",
                                         quote(storage_.name()));
                          expire();
                        }));
}

void IndexBuilder::complete_block(const std::shared_ptr<TopicBlock>& block) {
  const SequenceRange range = shape_.range_of(next_block_);
  std::vector<Sequence> wanted;
  for (Sequence sequence = std::max(range.first, storage_.checked_range().first);
       sequence <= range.last; ++sequence) {
    if (!block->knows(sequence - range.first)) wanted.push_back(sequence);
  }
  if (!wanted.empty()) {
    return index_.read_topics(block, std::move(wanted),
                              step([this, block] { complete_block(block); }));
  }
  index_.put_block(next_block_++, *block, step([this] { summarize(1, 0); }));
}

// Writes the summaries that end with the latest block. One step takes the same part of each child,
// and splits their keys further.
void IndexBuilder::summarize(unsigned level, std::uint64_t child_part) {
  if (level > kSummaryLevels || next_block_ % shape_.blocks_at(level) != 0) return next_block();
  const std::uint64_t stride = shape_.blocks_at(level - 1);
  if (child_part == stride) return summarize(level + 1, 0);
  const std::uint64_t end = next_block_ / stride;
  const std::uint64_t start = end - shape_.fan_out;
  const std::uint64_t retained = shape_.block_of(storage_.checked_range().first) / stride;
  std::vector<std::uint64_t> children(end - std::clamp(retained, start, end));
  std::iota(children.begin(), children.end(), end - children.size());

  const auto merge = [=, this](const auto& add) {
    return [=, this](const auto& records, const Expected<std::monostate>& answered) {
      if (!answered) return on_failure(answered.error());
      std::vector<SummaryPart> parts(shape_.fan_out);
      for (std::size_t i = 0; i < records.size(); ++i) {
        const std::uint64_t first_block = (children[i] - start) * stride;
        records[i] ? add(parts, first_block, *records[i])
                   : SummaryPart::add_unknown(parts, first_block, stride);
      }
      put_parts(level, child_part, std::move(parts));
    };
  };
  if (level == 1) return index_.get_blocks(children, next_block_, merge(&SummaryPart::add_block));
  std::vector<PartName> names;
  names.reserve(children.size());
  for (const std::uint64_t child : children) names.push_back({level - 1, child, child_part});
  index_.get_parts(
      names, merge([stride](std::span<SummaryPart> parts, std::uint64_t first, const auto& child) {
        SummaryPart::add_part(parts, first, stride, child);
      }));
}

void IndexBuilder::put_parts(unsigned level, std::uint64_t child_part,
                             std::vector<SummaryPart> parts) {
  const std::uint64_t summary = next_block_ / shape_.blocks_at(level) - 1;
  const auto put = [&](std::size_t i, const Done& done) {
    parts[i].sort();
    index_.put_part({level, summary, child_part + i * shape_.blocks_at(level - 1)}, parts[i], done);
  };
  ask_all(parts.size(), put, step([=, this] { summarize(level, child_part + 1); }));
}

// Ends the run, or goes on with the next batch.
void IndexBuilder::expire() {
  const SequenceRange retained{firsts_.front(), storage_.known_range().last};
  if (retained.first <= std::max(expires_after_, shape_.block_size)) {
    busy_ = false;
    if (blocks_to_index() > 0) run();
    return;
  }
  const Done again = step([this] { expire(); });
  index_.records.expire(retained, or_fail<std::optional<Sequence>>(
                                      again, [this, again](std::optional<Sequence> next) {
                                        expires_after_ = next.value_or(kMaxId);
                                        again(kDone);
                                      }));
}

void IndexBuilder::on_failure(const Failure& failure) {
  busy_ = false;
  has_failed_ = true;
  const Instant now = storage_.requester.timers.now();
  failing_since_ = blocks_to_index() > 0 ? std::min(failing_since_, now) : Instant::max();
  // An election is no reason to warn.
  if (failing_since_ > now - kQuorumTimeout || std::exchange(has_warned_, true)) return;
  spdlog::warn("stream {}: cannot index new events, so reads with a filter are slower: {}",
               quote(storage_.name()), failure.message);
}

}  // namespace spillway::cluster::jetstore
