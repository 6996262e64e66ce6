#include "cluster/store/index/topic_search.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

namespace spillway::cluster::jetstore {
namespace {

using BlockNumbers = std::vector<std::uint64_t>;

// These bound one search, and with the first also the records in flight from NATS.
constexpr std::size_t kMaxSearchesAtOnce = 4;
constexpr unsigned kMaxRounds = 8;
constexpr std::size_t kSummariesPerRound = 32;
constexpr std::size_t kBlocksPerRound = 16;
constexpr unsigned kMaxEventLoads = 8;
constexpr std::size_t kEventsPerLoad = 256;
constexpr std::uint64_t kMaxExpiredBlocks = 32;
constexpr std::chrono::seconds kRefreshIndexAfter{1};

// In each round, the summaries name the next blocks that may have a match, and those are scanned.
class IndexWalk : public std::enable_shared_from_this<IndexWalk> {
 public:
  IndexWalk(TopicIndex& index, const Query& query, TopicFilter filter, Callback<Matches> callback)
      : index_(index),
        shape_(index.shape),
        filter_(std::move(filter)),
        keys_(keys_required_by(filter_)),
        limit_(query.limit.count),
        reverse_(query.reverse),
        rewinds_(index.storage.rewinds()),
        rest_{query.range.first, std::min(query.range.last, index.storage.checked_range().last)},
        callback_(std::move(callback)) {}

  // Whether it is only about the newest events, whose topics are usually in memory.
  bool is_at_end() const {
    const SequenceRange retained = index_.storage.checked_range();
    return std::max(rest_.first, retained.first) + 2 * shape_.block_size > retained.last + 1;
  }

  void start() {
    const Instant now = index_.storage.requester.timers.now();
    if (is_at_end() || index_.stored_blocks() * shape_.block_size >= rest_.last ||
        now < index_.refreshed_at() + kRefreshIndexAfter) {
      return begin_round();
    }
    index_.refresh(
        [self = shared_from_this()](const auto& /*either way*/) { self->begin_round(); });
  }

 private:
  struct Span {
    unsigned level;  // of its summary, or zero for a block without one
    std::uint64_t first;
    std::uint64_t count;
  };

  bool is_over() {
    rest_.first = std::max(rest_.first, index_.storage.checked_range().first);
    return rest_.first > rest_.last || found_.size() >= limit_ ||
           rewinds_ != index_.storage.rewinds();
  }

  void finish() {
    if (rewinds_ != index_.storage.rewinds()) return callback_(index_.storage.rewound());
    // The search skips what expires meanwhile, so a match from before that would hide the loss.
    const Sequence first = index_.storage.checked_range().first;
    std::erase_if(found_, [first](Sequence sequence) { return sequence < first; });
    callback_(Matches{std::move(found_), rest_});
  }

  // Takes all up to the far end of `range` off the rest.
  void pass(SequenceRange range) {
    if (reverse_) {
      rest_.last = std::min(rest_.last, range.first - 1);
    } else {
      rest_.first = std::max(rest_.first, range.last + 1);
    }
  }

  Span largest_span_with(std::uint64_t block) {
    const bool is_wide = rest_.last - rest_.first >= 2 * shape_.block_size;
    for (unsigned level = is_wide && !keys_.empty() ? kSummaryLevels : 0; level > 0; --level) {
      const std::uint64_t count = shape_.blocks_at(level);
      const std::uint64_t first = block - block % count;
      if (first + count <= index_.stored_blocks()) return {level, first, count};
    }
    return {0, block, 1};
  }

  void begin_round() {
    if (is_over() || rounds_++ == kMaxRounds) return finish();
    std::vector<Span> spans;
    std::vector<PartName> names;
    std::uint64_t low = shape_.block_of(rest_.first);
    std::uint64_t end = shape_.block_of(rest_.last) + 1;
    while (low < end && spans.size() < kSummariesPerRound) {
      const Span span = spans.emplace_back(largest_span_with(reverse_ ? end - 1 : low));
      (reverse_ ? end : low) = reverse_ ? span.first : span.first + span.count;
      if (span.level == 0) continue;
      for (const TopicKey key : keys_)
        names.push_back({span.level, span.first / span.count, key % span.count});
    }
    index_.get_parts(names, [self = shared_from_this(), spans](const auto& parts, const auto&) {
      self->choose_blocks(spans, parts);
    });
  }

  // `parts` has one for each key, or none. A missing one rules out no block.
  BlockNumbers candidates_in(const Span& span,
                             std::span<const TopicIndex::Parts::value_type> parts) {
    std::optional<BlockNumbers> blocks;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i]) continue;
      BlockNumbers with_key = parts[i]->blocks_with(keys_[i]);
      if (blocks) {
        std::erase_if(with_key,
                      [&](auto one) { return !std::ranges::binary_search(*blocks, one); });
      }
      blocks = std::move(with_key);
    }
    if (!blocks) {
      blocks.emplace(span.count);
      std::iota(blocks->begin(), blocks->end(), 0);
    }
    for (std::uint64_t& block : *blocks) block += span.first;
    std::erase_if(*blocks, [&](std::uint64_t block) {
      return block < shape_.block_of(rest_.first) || block > shape_.block_of(rest_.last);
    });
    if (reverse_) std::ranges::reverse(*blocks);
    return std::move(*blocks);
  }

  void choose_blocks(const std::vector<Span>& spans,
                     std::span<const TopicIndex::Parts::value_type> parts) {
    const std::size_t enough = std::min(kBlocksPerRound - 1, limit_ - found_.size()) + 1;
    chosen_.clear();
    for (const Span& span : spans) {
      const std::size_t own_parts = span.level == 0 ? 0 : keys_.size();
      std::ranges::copy(candidates_in(span, parts.first(own_parts)), std::back_inserter(chosen_));
      parts = parts.subspan(own_parts);
      last_of_round_ = reverse_ ? span.first : span.first + span.count - 1;
      if (chosen_.size() < enough) continue;
      chosen_.resize(enough);
      last_of_round_ = chosen_.back();
      break;
    }
    index_.get_blocks(chosen_, index_.stored_blocks(),
                      [self = shared_from_this()](const TopicIndex::Blocks& blocks, const auto&) {
                        self->blocks_ = blocks;
                        self->scanned_ = 0;
                        self->scan();
                      });
  }

  void scan() {
    for (; scanned_ < blocks_.size() && !is_over(); ++scanned_) {
      const SequenceRange range = shape_.range_of(chosen_[scanned_]);
      pass({range.last + 1, range.first - 1});  // what lies before the block has no match
      std::vector<Sequence> unknown = scan_block(*blocks_[scanned_], range);
      if (unknown.empty()) continue;
      if (loads_++ == kMaxEventLoads) return finish();
      return index_.read_topics(blocks_[scanned_], std::move(unknown),
                                or_fail(callback_, [self = shared_from_this()] { self->scan(); }));
    }
    if (!is_over()) pass(shape_.range_of(last_of_round_));
    begin_round();
  }

  // Stops at an event whose topic is unknown, and returns the next such events.
  std::vector<Sequence> scan_block(const TopicBlock& block, SequenceRange range) {
    const Sequence first = std::max(range.first, rest_.first);
    const Sequence last = std::min(range.last, rest_.last);
    std::vector<Sequence> unknown;
    for (Sequence i = 0;
         first + i <= last && found_.size() < limit_ && unknown.size() < kEventsPerLoad; ++i) {
      const Sequence sequence = reverse_ ? last - i : first + i;
      if (!block.knows(sequence - range.first)) unknown.push_back(sequence);
      if (!unknown.empty()) continue;
      const std::string_view topic = block.topic(sequence - range.first);
      if (topic.empty() || filter_.matches(topic)) found_.push_back(sequence);
      pass({sequence, sequence});
    }
    return unknown;
  }

  TopicIndex& index_;
  const IndexShape shape_;
  const TopicFilter filter_;
  const std::vector<TopicKey> keys_;
  const std::size_t limit_;
  const bool reverse_;
  const std::uint64_t rewinds_;
  SequenceRange rest_;
  Callback<Matches> callback_;
  std::vector<Sequence> found_;
  unsigned rounds_ = 0;
  unsigned loads_ = 0;
  BlockNumbers chosen_;
  TopicIndex::Blocks blocks_;
  std::size_t scanned_ = 0;
  std::uint64_t last_of_round_ = 0;  // a block
};

// The events are checked again, since one that was corrupt for the search may not be so now.
Page page_of(const Query& query, const TopicFilter& filter, SequenceRange rest, Page page) {
  std::size_t bytes = 0;
  for (const Event& event : page.events) bytes += event.size();
  const Sequence last_loaded = page.events.empty() ? 0 : page.events.back().sequence;
  const auto dropped = std::erase_if(page.events, [&](const Event& event) {
    return !event.is_corrupt && !filter.matches(event.topic);
  });
  if (bytes >= query.limit.bytes) {
    if (dropped > 0) page.stopped_at = last_loaded;
  } else if (page.events.size() < query.limit.count && rest.first <= rest.last) {
    page.stopped_at = query.reverse ? rest.last + 1 : rest.first - 1;
  }
  return page;
}

}  // namespace

TopicSearch::TopicSearch(TopicIndex& index, EventReader& reader)
    : index_(index),
      reader_(reader),
      next_start_(index.storage.requester.timers, [this] { start_waiting(); }) {}

void TopicSearch::find(const Query& query, Callback<Matches> callback) {
  const auto took_turn = std::make_shared<bool>(false);
  const auto walk = std::make_shared<IndexWalk>(
      index_, query, query.filter.value_or(TopicFilter{}),
      [this, took_turn, callback = std::move(callback)](Expected<Matches> matches) {
        if (*took_turn) {
          --running_;
          if (!waiting_.empty() && !next_start_.running()) next_start_.start({});
        }
        callback(std::move(matches));
      });
  if (walk->is_at_end()) return walk->start();
  *took_turn = true;
  waiting_.emplace_back([walk] { walk->start(); });
  if (!next_start_.running()) next_start_.start({});
}

void TopicSearch::start_waiting() {
  // Counted first, so that searches that end at once still let the realm route in between.
  for (std::size_t free = kMaxSearchesAtOnce - running_; free > 0 && !waiting_.empty(); --free) {
    const auto start = std::move(waiting_.front());
    waiting_.pop_front();
    ++running_;
    start();
  }
}

void TopicSearch::read(const Query& query, const Callback<Page>& callback) {
  const Sequence last = index_.storage.checked_range().last;
  const auto load = [this, query, last, callback](Matches matches) {
    const auto respond = [query, last, rest = matches.rest, callback](Page page) {
      // The caller takes all up to the stream's end as searched, so leave out what came since.
      page.retained.last = std::max(last, page.retained.first - 1);
      callback(page_of(query, query.filter.value_or(TopicFilter{}), rest, std::move(page)));
    };
    reader_.load(std::move(matches.sequences), query.limit.bytes, or_fail<Page>(callback, respond));
  };
  find(query, or_fail<Matches>(callback, load));
}

void TopicSearch::count_expired(const TopicFilter& filter, SequenceRange range,
                                const std::function<void(std::uint64_t)>& callback) {
  if (range.first > range.last) return callback(0);
  const IndexShape shape = index_.shape;
  const std::uint64_t end = shape.block_of(range.last) + 1;
  BlockNumbers numbers(std::min(end - shape.block_of(range.first), kMaxExpiredBlocks));
  std::iota(numbers.begin(), numbers.end(), end - numbers.size());
  const auto count = [=](const TopicIndex::Blocks& blocks, const auto& /*either way*/) {
    std::uint64_t possible = range.last + 1 - range.first;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const auto [first, last] = shape.range_of(numbers[i]);
      for (Sequence at = std::max(first, range.first); at <= std::min(last, range.last); ++at) {
        const std::string_view topic = blocks[i]->topic(at - first);
        if (!topic.empty() && !filter.matches(topic)) --possible;
      }
    }
    callback(possible);
  };
  // No checkpoint vouches for a block that has expired whole, and no read depends on one.
  index_.get_blocks(numbers, std::max(index_.stored_blocks(), shape.block_of(range.last + 1)),
                    count);
}

}  // namespace spillway::cluster::jetstore
