#include "meta/history_api.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "meta/session_filter.hpp"
#include "realm/realm.hpp"

namespace spillway::meta {
namespace {

using realm::EndedSession;
using realm::SlowEpisode;

constexpr std::size_t kDefaultRecords = 100;
constexpr std::size_t kMaxRecords = 1000;

Value number_or_null(const std::optional<std::uint64_t>& number) {
  return number ? Value(*number) : Value();
}

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }

Value details_of(const EndedSession& ended, std::uint64_t /*now_ms*/) {
  const auto count = [&](std::uint64_t realm::SessionTraffic::*field) {
    return ended.traffic ? Value((*ended.traffic).*field) : Value();
  };
  return {{"joined_ms", number_or_null(ended.joined_ms)},
          {"ended_ms", ended.ended_ms},
          {"reason", ended.reason},
          {"message", text_or_null(ended.message)},
          {"parked", ended.parked},
          {"received", count(&realm::SessionTraffic::received)},
          {"received_bytes", count(&realm::SessionTraffic::received_bytes)},
          {"sent", count(&realm::SessionTraffic::sent)},
          {"dropped", count(&realm::SessionTraffic::dropped)},
          {"unconfirmed", ended.traffic ? number_or_null(ended.traffic->unconfirmed) : Value()}};
}

Value details_of(const SlowEpisode& episode, std::uint64_t now_ms) {
  constexpr std::array kOutcomes{"", "recovered", "evicted", "left", "parked"};
  const bool is_open = episode.outcome == SlowEpisode::Outcome::open;
  // Another node's clock may be ahead.
  const std::uint64_t until = std::max(is_open ? now_ms : episode.ended_ms, episode.began_ms);
  return {{"began_ms", episode.began_ms},
          {"duration_ms", until - episode.began_ms},
          {"cause", policy::name_of(episode.cause)},
          {"limit", episode.limit ? policy::name_of(*episode.limit) : "unconfirmed"},
          {"outcome", text_or_null(kOutcomes.at(static_cast<std::size_t>(episode.outcome)))},
          {"dropped", number_or_null(episode.dropped)}};
}

// The first records that match a call.
class RecordList {
 public:
  RecordList(const ProcedureCall& call, SessionFilter filter)
      : filter_(std::move(filter)),
        limit_(std::min(call.get("limit", kDefaultRecords), kMaxRecords)),
        now_ms_(call.realm.history().now_ms()) {}

  template <class Record>
  void add(const Record& record) {
    const realm::SessionLabel& who = record.who;
    if (is_full() || !filter_.matches(who.session, who.authid, who.peer)) return;
    Value entry = details_of(record, now_ms_);
    entry.update({{"session", who.session},
                  {"authid", who.authid},
                  {"authrole", who.authrole},
                  {"peer", filter_.shows_addresses() ? Value(who.peer) : Value()},
                  {"node", text_or_null(who.node)}});
    entries_.push_back(std::move(entry));
  }

  template <class Record>
  void add_newest_first(const realm::RecentRecords<Record>& records) {
    for (auto at = records.all().rbegin(); at != records.all().rend() && !is_full(); ++at) {
      add(at->second);
    }
  }

  Value take() { return std::move(entries_); }

 private:
  bool is_full() const { return entries_.size() >= limit_; }

  SessionFilter filter_;
  std::size_t limit_;
  std::uint64_t now_ms_;
  Value entries_ = Value::array();
};

void list_ended_sessions(const ProcedureCall& call) {
  const auto filter = SessionFilter::of(call);
  if (!filter) return;
  RecordList list(call, *filter);
  list.add_newest_first(call.realm.history().ended());
  call.reply.result(list.take());
}

void list_slow_episodes(const ProcedureCall& call) {
  const auto filter = SessionFilter::of(call);
  if (!filter) return;
  const realm::SessionHistory& history = call.realm.history();
  std::vector<const SlowEpisode*> open;
  for (const auto& [session, entry] : history.open_episodes()) open.push_back(&entry.episode);
  std::ranges::sort(open, std::greater{}, [](const SlowEpisode* episode) {
    return std::pair(episode->began_ms, episode->id);
  });
  RecordList list(call, *filter);
  for (const SlowEpisode* episode : open) list.add(*episode);
  list.add_newest_first(history.past_episodes());
  call.reply.result(list.take());
}

}  // namespace

void add_history_api(realm::ProcedureTable& table) {
  const std::vector parameters{optional("authid", Type::text), optional("limit", Type::count),
                               optional("contains", Type::text)};
  table.add({"spillway.session.history", Scope::realm, parameters, list_ended_sessions});
  table.add({"spillway.session.slow_history", Scope::realm, parameters, list_slow_episodes});
}

}  // namespace spillway::meta
