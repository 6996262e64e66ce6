// What this node knows of the topics of one stream's events: the records that it has read from the
// index, and the topics of recent events, which come with their growth notices. Owned by the
// realm's thread. Each method may call back at once.
#pragma once

#include "cluster/store/events/event_reader.hpp"
#include "cluster/store/index/index_format.hpp"
#include "cluster/store/index/index_stream.hpp"
#include "cluster/store/index/record_cache.hpp"

namespace spillway::cluster::jetstore {

struct PartName {
  unsigned level = 0;
  std::uint64_t summary = 0;  // its number among those of its level
  std::uint64_t part = 0;

  std::string text() const;
};

class TopicIndex {
 public:
  using Blocks = std::vector<std::shared_ptr<TopicBlock>>;
  using Parts = std::vector<std::shared_ptr<const SummaryPart>>;
  // The records come even if NATS has not answered for some, which the second argument tells.
  template <class Records>
  using Receiver = std::function<void(const Records&, const Expected<std::monostate>&)>;

  TopicIndex(const JetStreamStream::Dependencies& deps, JetStreamStream& events,
             EventReader& reader);

  // How many blocks the stored index is known to cover.
  std::uint64_t stored_blocks();
  // Reads the checkpoints, and keeps those whose events are unchanged.
  void refresh(Done done);
  Instant refreshed_at() const { return refreshed_at_; }

  void learn(Sequence sequence, std::string_view topic);
  // Asks NATS only for blocks below `stored`. None is null, but any may lack topics.
  void get_blocks(const std::vector<std::uint64_t>& numbers, std::uint64_t stored,
                  const Receiver<Blocks>& receiver);
  // A part that is missing or damaged is null.
  void get_parts(const std::vector<PartName>& names, const Receiver<Parts>& receiver);
  // Reads those events of one block for their topics. Large ones may take several calls.
  void read_topics(const std::shared_ptr<TopicBlock>& block, std::vector<Sequence> wanted,
                   const Done& done);

  void put_block(std::uint64_t number, const TopicBlock& block, const Done& done);
  void put_part(const PartName& name, const SummaryPart& part, const Done& done);
  // Fails if the stream was rewound since `rewinds` was its count.
  void put_checkpoint(std::uint64_t blocks, std::uint64_t rewinds, const Done& done);

  const IndexShape shape;
  JetStreamStream& storage;
  IndexStream records;

 private:
  void forget_if_stale();
  void forget();
  std::shared_ptr<TopicBlock> block_in_memory(std::uint64_t number);
  void check(std::vector<Checkpoint> checkpoints, std::uint64_t generation);
  void end_refresh(const Expected<std::monostate>& result);
  void checksum_at_end_of(std::uint64_t blocks, const Callback<std::uint64_t>& callback);

  EventReader& reader_;
  RecordCache<std::uint64_t, TopicBlock> blocks_;
  RecordCache<std::string, const SummaryPart> parts_;
  std::vector<Checkpoint> checkpoints_;
  std::vector<Done> refreshing_;
  Instant refreshed_at_;
  std::uint64_t generation_ = 0;  // counts forget(), so that late replies are not kept
  std::uint64_t rewinds_ = 0;
  std::uint64_t connections_ = 0;
};

}  // namespace spillway::cluster::jetstore
