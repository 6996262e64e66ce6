#include "cluster/store/index/topic_index.hpp"

#include <utility>

#include "base/log.hpp"

namespace spillway::cluster::jetstore {
namespace {

using FoundRecord = IndexStream::FoundRecord;

constexpr std::size_t kCachedBytes = std::size_t{4} << 20;
constexpr std::size_t kBytesReadForTopics = std::size_t{1} << 20;
constexpr const char* kCheckpointsName = "checkpoints";

std::string block_name(std::uint64_t number) { return "0." + std::to_string(number); }

}  // namespace

std::string PartName::text() const { return fmt::format("{}.{}.{}", level, summary, part); }

TopicIndex::TopicIndex(const JetStreamStream::Dependencies& deps, JetStreamStream& events,
                       EventReader& reader)
    : shape(deps.index_shape),
      storage(events),
      records(deps, events.name()),
      reader_(reader),
      blocks_(kCachedBytes),
      parts_(kCachedBytes) {}

// Across a new connection, this node may have missed the notices of sequences that were used again.
void TopicIndex::forget_if_stale() {
  const std::uint64_t connections = storage.requester.bus.connections();
  if (rewinds_ == storage.rewinds() && connections_ == connections) return;
  rewinds_ = storage.rewinds();
  connections_ = connections;
  forget();
}

void TopicIndex::forget() {
  ++generation_;
  blocks_.clear();
  parts_.clear();
  checkpoints_.clear();
  refreshed_at_ = {};
}

std::uint64_t TopicIndex::stored_blocks() {
  forget_if_stale();
  return checkpoints_.empty() ? 0 : checkpoints_.back().blocks;
}

void TopicIndex::refresh(Done done) {
  forget_if_stale();
  refreshing_.push_back(std::move(done));
  if (refreshing_.size() > 1) return;
  records.get(kCheckpointsName, [this, generation = generation_](const Expected<FoundRecord>& got) {
    if (!got) return end_refresh(got.error());
    auto checkpoints = unpack<std::vector<Checkpoint>>(*got ? (*got)->body : "");
    check(checkpoints ? std::move(*checkpoints) : std::vector<Checkpoint>(), generation);
  });
}

// Goes back from the newest checkpoint to the first that holds.
void TopicIndex::check(std::vector<Checkpoint> checkpoints, std::uint64_t generation) {
  forget_if_stale();
  if (generation != generation_) return end_refresh(storage.rewound());
  const SequenceRange retained = storage.checked_range();
  std::erase_if(checkpoints, [&](const Checkpoint& one) {
    return one.blocks > retained.last / shape.block_size ||
           one.blocks <= shape.block_of(retained.first);
  });
  if (checkpoints.empty() || (!checkpoints_.empty() && checkpoints.back() == checkpoints_.back())) {
    checkpoints_ = std::move(checkpoints);
    return end_refresh(kDone);
  }
  checksum_at_end_of(checkpoints.back().blocks,
                     [this, checkpoints, generation](const Expected<std::uint64_t>& found) mutable {
                       if (!found) return end_refresh(found.error());
                       if (*found != checkpoints.back().checksum) {
                         checkpoints.pop_back();
                       } else if (generation == generation_) {
                         checkpoints_ = checkpoints;
                       }
                       check(std::move(checkpoints), generation);
                     });
}

void TopicIndex::end_refresh(const Expected<std::monostate>& result) {
  if (result) refreshed_at_ = storage.requester.timers.now();
  for (const Done& done : std::exchange(refreshing_, {})) done(result);
}

void TopicIndex::checksum_at_end_of(std::uint64_t blocks, const Callback<std::uint64_t>& callback) {
  storage.requester.get(storage.events(),
                        {{"seq", blocks * shape.block_size - storage.state().offset}},
                        or_fail<Found>(callback, [callback](const Found& found) {
                          callback(found ? checksum_of(found->data) : 0);
                        }));
}

std::shared_ptr<TopicBlock> TopicIndex::block_in_memory(std::uint64_t number) {
  if (auto block = blocks_.find(number)) return block;
  return blocks_.put(number, std::make_shared<TopicBlock>(shape.block_size));
}

void TopicIndex::learn(Sequence sequence, std::string_view topic) {
  if (topic.empty()) return;
  forget_if_stale();
  const auto block = block_in_memory(shape.block_of(sequence));
  const std::size_t slot = (sequence - 1) % shape.block_size;
  // Two topics for one sequence: NATS has used it again, and either notice may be the old one.
  if (block->knows(slot) && block->topic(slot) != topic) return forget();
  const std::size_t before = block->bytes();
  block->set(slot, topic);
  blocks_.count(block->bytes() - before);
}

void TopicIndex::get_blocks(const std::vector<std::uint64_t>& numbers, std::uint64_t stored,
                            const Receiver<Blocks>& receiver) {
  forget_if_stale();
  const auto blocks = std::make_shared<Blocks>(numbers.size());
  const auto ask = [&](std::size_t i, const Done& done) {
    const std::uint64_t number = numbers[i];
    (*blocks)[i] = block_in_memory(number);
    if (number >= stored || (*blocks)[i]->knows_all()) return done(kDone);
    const auto keep = [=, this, generation = generation_](const FoundRecord& record) {
      if (auto block = TopicBlock::decode(record ? record->body : "", shape.block_size)) {
        (*blocks)[i] = std::make_shared<TopicBlock>(std::move(*block));
        if (generation == generation_) blocks_.put(number, (*blocks)[i]);
      }
      done(kDone);
    };
    records.get(block_name(number), or_fail<FoundRecord>(done, keep));
  };
  ask_all(numbers.size(), ask, [=](const auto& result) { receiver(*blocks, result); });
}

void TopicIndex::get_parts(const std::vector<PartName>& names, const Receiver<Parts>& receiver) {
  forget_if_stale();
  const auto parts = std::make_shared<Parts>(names.size());
  const auto ask = [&](std::size_t i, const Done& done) {
    const std::string name = names[i].text();
    (*parts)[i] = parts_.find(name);
    if ((*parts)[i]) return done(kDone);
    const auto keep = [=, this, generation = generation_](const FoundRecord& record) {
      if (auto part = SummaryPart::decode(record ? record->body : "")) {
        (*parts)[i] = std::make_shared<const SummaryPart>(std::move(*part));
        if (generation == generation_) parts_.put(name, (*parts)[i]);
      }
      done(kDone);
    };
    records.get(name, or_fail<FoundRecord>(done, keep));
  };
  ask_all(names.size(), ask, [=](const auto& result) { receiver(*parts, result); });
}

void TopicIndex::read_topics(const std::shared_ptr<TopicBlock>& block, std::vector<Sequence> wanted,
                             const Done& done) {
  reader_.load(std::move(wanted), kBytesReadForTopics,
               or_fail<Page>(done, [this, block, done](const Page& page) {
                 const std::size_t before = block->bytes();
                 for (const Event& event : page.events)
                   block->set((event.sequence - 1) % shape.block_size, event.topic);
                 blocks_.count(block->bytes() - before);
                 done(kDone);
               }));
}

void TopicIndex::put_block(std::uint64_t number, const TopicBlock& block, const Done& done) {
  records.put(block_name(number), {shape.range_of(number).last, block.encode(records.max_body())},
              done);
}

void TopicIndex::put_part(const PartName& name, const SummaryPart& part, const Done& done) {
  const Sequence last = (name.summary + 1) * shape.blocks_at(name.level) * shape.block_size;
  records.put(name.text(), {last, part.encode()}, done);
}

// The stream is checked after the checksum is taken, so that the checksum is of the event that was
// indexed, and not of one that has taken its sequence.
void TopicIndex::put_checkpoint(std::uint64_t blocks, std::uint64_t rewinds, const Done& done) {
  const auto put = [=, this](std::uint64_t checksum) {
    if (rewinds != storage.rewinds()) return done(storage.rewound());
    forget_if_stale();
    std::vector<Checkpoint> checkpoints = checkpoints_;
    add_checkpoint(checkpoints, {blocks, checksum});
    records.put(kCheckpointsName, {blocks * shape.block_size, pack(checkpoints, kFormat)},
                or_fail(done, [this, checkpoints, done, generation = generation_] {
                  if (generation == generation_) checkpoints_ = checkpoints;
                  done(kDone);
                }));
  };
  checksum_at_end_of(
      blocks, or_fail<std::uint64_t>(done, [this, put, done](std::uint64_t sum) {
        storage.query_retained(or_fail<SequenceRange>(done, [put, sum] { put(sum); }));
      }));
}

}  // namespace spillway::cluster::jetstore
