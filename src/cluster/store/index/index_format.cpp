#include "cluster/store/index/index_format.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <limits>
#include <numeric>
#include <unordered_map>

namespace spillway::cluster::jetstore {
namespace {

constexpr std::size_t kComponentsWithKeys = 8;
constexpr std::size_t kMaxRequiredKeys = 3;
constexpr unsigned kBlockBits = 16;
constexpr std::uint64_t kBlockMask = (std::uint64_t{1} << kBlockBits) - 1;
constexpr std::size_t kMaxVarint = 3;  // for the numbers and lengths in a block

TopicKey key_of_topic(std::string_view topic) { return static_cast<TopicKey>(checksum_of(topic)); }

// Empty components, which are a pattern's wildcards, have no key.
void add_component_keys(std::string_view uri, std::vector<TopicKey>& keys) {
  for (std::size_t position = 1; position <= kComponentsWithKeys && !uri.empty(); ++position) {
    const std::string_view component = wamp::first_component(uri);
    if (!component.empty()) keys.push_back(static_cast<TopicKey>(checksum_of(component, position)));
    uri.remove_prefix(std::min(uri.size(), component.size() + 1));
  }
}

template <class T>
void sort_uniquely(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

std::uint64_t entry_of(std::uint64_t key, std::uint64_t block) { return key << kBlockBits | block; }

}  // namespace

std::vector<TopicKey> keys_required_by(const TopicFilter& filter) {
  if (filter.match == wamp::Match::exact) return {key_of_topic(filter.topic)};
  std::string_view whole = filter.topic;
  // A prefix may end inside its last component.
  if (filter.match == wamp::Match::prefix) whole = whole.substr(0, whole.rfind('.') + 1);
  std::vector<TopicKey> keys;
  add_component_keys(whole, keys);
  // The last components usually select the fewest events.
  std::ranges::reverse(keys);
  keys.resize(std::min(keys.size(), kMaxRequiredKeys));
  return keys;
}

// The distinct topics, and for each event the number of its topic from 1, or zero.
std::string TopicBlock::encode(std::size_t max_bytes) const {
  std::vector<std::string_view> topics;
  std::vector<std::size_t> numbers(slots_.size());
  std::unordered_map<std::string_view, std::size_t> numbered;
  std::size_t size = kMaxVarint * (slots_.size() + 2);
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const std::string_view text = topic(slot);
    std::size_t& number = numbered[text];
    if (number == 0 && !text.empty() && size + kMaxVarint + text.size() <= max_bytes) {
      size += kMaxVarint + text.size();
      topics.push_back(text);
      number = topics.size();
    }
    numbers[slot] = number;
  }
  Packer packer;
  packer.put_all(topics, numbers);
  return std::move(packer.bytes);
}

std::optional<TopicBlock> TopicBlock::decode(std::string_view bytes, std::size_t size) {
  Unpacker unpacker(bytes);
  const auto topics = unpacker.next<std::vector<std::string_view>>();
  const auto numbers = unpacker.next<std::vector<std::size_t>>();
  if (!unpacker.is_whole() || numbers.size() != size) return std::nullopt;
  TopicBlock block(size);
  block.text_ = bytes;
  for (std::size_t slot = 0; slot < size; ++slot) {
    if (numbers[slot] > topics.size()) return std::nullopt;
    if (numbers[slot] == 0) continue;
    const std::string_view text = topics[numbers[slot] - 1];
    block.slots_[slot] = {static_cast<std::uint32_t>(text.data() - bytes.data()),
                          static_cast<std::uint32_t>(text.size())};
    if (block.knows(slot)) ++block.known_;
  }
  return block;
}

void TopicBlock::set(std::size_t slot, std::string_view topic) {
  if (knows(slot) || text_.size() + topic.size() > std::numeric_limits<std::uint32_t>::max())
    return;
  ++known_;
  if (!text_.ends_with(topic)) text_ += topic;
  slots_[slot] = {static_cast<std::uint32_t>(text_.size() - topic.size()),
                  static_cast<std::uint32_t>(topic.size()), topic.empty()};
}

std::optional<std::vector<TopicKey>> TopicBlock::keys() const {
  std::vector<TopicKey> keys;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const std::string_view text = topic(slot);
    if (text.empty()) return std::nullopt;
    if (slot > 0 && text == topic(slot - 1)) continue;
    keys.push_back(key_of_topic(text));
    add_component_keys(text, keys);
  }
  sort_uniquely(keys);
  return keys;
}

// Each entry is stored as its distance from the one before, which is short for the same key.
std::string SummaryPart::encode() const {
  std::vector<std::uint64_t> distances;
  std::adjacent_difference(entries_.begin(), entries_.end(), std::back_inserter(distances));
  Packer packer;
  packer.put_all(distances, unknown_);
  return std::move(packer.bytes);
}

std::optional<SummaryPart> SummaryPart::decode(std::string_view bytes) {
  SummaryPart part;
  Unpacker unpacker(bytes);
  unpacker.get_all(part.entries_, part.unknown_);
  std::partial_sum(part.entries_.begin(), part.entries_.end(), part.entries_.begin());
  const bool is_sorted =
      std::ranges::is_sorted(part.entries_) && std::ranges::is_sorted(part.unknown_);
  if (!unpacker.is_whole() || !is_sorted) return std::nullopt;
  return part;
}

void SummaryPart::add_block(std::span<SummaryPart> parts, std::uint64_t block,
                            const TopicBlock& child) {
  const auto keys = child.keys();
  if (!keys) return add_unknown(parts, block, 1);
  for (const TopicKey key : *keys)
    parts[key % parts.size()].entries_.push_back(entry_of(key, block));
}

void SummaryPart::add_part(std::span<SummaryPart> parts, std::uint64_t first_block,
                           std::uint64_t stride, const SummaryPart& child) {
  for (const std::uint64_t entry : child.entries_) {
    parts[(entry >> kBlockBits) / stride % parts.size()].entries_.push_back(entry + first_block);
  }
  for (const std::uint64_t block : child.unknown_) add_unknown(parts, first_block + block, 1);
}

void SummaryPart::add_unknown(std::span<SummaryPart> parts, std::uint64_t first_block,
                              std::uint64_t count) {
  for (SummaryPart& part : parts) {
    for (std::uint64_t i = 0; i < count; ++i) part.unknown_.push_back(first_block + i);
  }
}

void SummaryPart::sort() {
  sort_uniquely(entries_);
  sort_uniquely(unknown_);
}

std::vector<std::uint64_t> SummaryPart::blocks_with(TopicKey key) const {
  std::vector<std::uint64_t> blocks = unknown_;
  for (auto entry = std::ranges::lower_bound(entries_, entry_of(key, 0));
       entry != entries_.end() && *entry >> kBlockBits == key; ++entry) {
    blocks.push_back(*entry & kBlockMask);
  }
  if (!unknown_.empty()) sort_uniquely(blocks);
  return blocks;
}

void add_checkpoint(std::vector<Checkpoint>& checkpoints, Checkpoint newest) {
  std::erase_if(checkpoints, [&](const Checkpoint& one) { return one.blocks >= newest.blocks; });
  checkpoints.push_back(newest);
  // One goes if its neighbours are no further from each other than from the newest.
  for (std::size_t i = checkpoints.size() - 1; i-- > 1;) {
    const std::uint64_t later = checkpoints[i + 1].blocks;
    if (later - checkpoints[i - 1].blocks <= newest.blocks - later) {
      checkpoints.erase(checkpoints.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }
}

}  // namespace spillway::cluster::jetstore
