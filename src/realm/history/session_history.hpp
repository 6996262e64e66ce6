// The sessions that have ended, and the times at which sessions fell behind, in bounded memory. In
// a cluster it also holds the other nodes' records. Owned by the realm's thread.
#pragma once

#include <functional>
#include <unordered_map>

#include "realm/history/recent_records.hpp"
#include "realm/observer.hpp"
#include "realm/session.hpp"

namespace spillway::realm {

class Realm;

class SessionHistory final : public Observer {
 public:
  static constexpr std::size_t kMaxEnded = 10'000;
  static constexpr std::size_t kMaxEpisodes = 2'000;
  // Of an authid, a role, a reason or a message. The rest is cut off.
  static constexpr std::size_t kMaxText = 256;

  // Is given each new or changed record of this node's own sessions.
  class Replica {
   public:
    virtual ~Replica() = default;
    virtual void share(const EndedSession& ended) = 0;
    virtual void share(const SlowEpisode& episode) = 0;
  };

  struct OpenEpisode {
    bool is_own() const { return is_slow || is_stalled; }

    SlowEpisode episode;
    // The rest is known only on the session's own node.
    bool is_slow = false;
    bool is_stalled = false;
    std::uint64_t dropped = 0;  // by the backlogs that have drained
  };

  explicit SessionHistory(Realm& realm);

  const RecentRecords<EndedSession>& ended() const { return ended_; }
  const RecentRecords<SlowEpisode>& past_episodes() const { return episodes_; }
  const std::unordered_map<SessionId, OpenEpisode>& open_episodes() const { return open_; }
  // Empty unless the session has ended, and is remembered.
  std::string_view last_address_of(SessionId id) {
    const EndedSession* record = ended_.find(number(id));
    return record == nullptr ? std::string_view() : record->who.peer;
  }
  // Of this node's sessions.
  std::size_t stalled_count() const { return stalled_count_; }
  std::uint64_t now_ms() const { return wall_clock_(); }

  // Called by the realm for its own sessions, before any observer hears of the end.
  void record_end(const Session& session, const policy::CloseRequest& why, bool parked);
  // The last report of the session's outbox, which follows its end.
  void record_traffic(SessionId id, const policy::BacklogReport& report, std::uint64_t undelivered);
  void record_stall(const Session& session, bool stalled, policy::Unconfirmed unconfirmed);

  // Called by the cluster.

  void set_replica(Replica& replica, std::function<std::uint64_t()> wall_clock);
  void merge(EndedSession ended);
  void merge(SlowEpisode episode);
  // Stands in for the record of a remote session until its own node's arrives, if it ever does.
  void record_remote_end(const Session& session, std::string node, std::string_view why);
  // The session was taken for ended, and is not.
  void forget_remote_end(SessionId id);
  // Nothing more will be heard from that node.
  void close_episodes_of(std::string_view node);

 private:
  void on_slow(Session& session, policy::LimitKind limit,
               const policy::BacklogReport& report) override;
  void on_recovered(Session& session, std::uint64_t dropped) override;
  void on_evicted(Session& session, policy::LimitKind why, std::uint64_t dropped) override;
  void on_leave(Session& session) override;

  SessionLabel label_of(const Session& session) const;
  EndedSession end_of(const Session& session) const;
  void remember(EndedSession ended);
  OpenEpisode& open_episode(const Session& session, std::chrono::milliseconds age);
  // Returns the episode's id, or zero if none was open.
  std::uint64_t close_episode(SessionId session, SlowEpisode::Outcome outcome,
                              std::optional<std::uint64_t> dropped);
  void log_end(const EndedSession& ended, std::uint64_t undelivered);
  template <class Record>
  void share(const Record& record) {
    if (replica_ != nullptr) replica_->share(record);
  }

  Realm& realm_;
  Replica* replica_ = nullptr;
  std::function<std::uint64_t()> wall_clock_;
  RecentRecords<EndedSession> ended_{kMaxEnded};
  // Those that had to make room before their traffic was reported, and still need their log line.
  std::unordered_map<SessionId, EndedSession> unlogged_;
  RecentRecords<SlowEpisode> episodes_{kMaxEpisodes};
  std::unordered_map<SessionId, OpenEpisode> open_;  // only of sessions that have not ended
  std::size_t stalled_count_ = 0;
};

}  // namespace spillway::realm
