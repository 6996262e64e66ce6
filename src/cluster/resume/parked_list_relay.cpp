#include "cluster/resume/parked_list_relay.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::seconds kParkedListTimeout{2};
// Past this many, the oldest is answered with what has come so far.
constexpr std::size_t kMaxParkedQueries = 256;

}  // namespace

ParkedListRelay::ParkedListRelay(const Environment& environment, PeerLinks& links)
    : environment_(environment), links_(links) {
  links.handle(LinkMessage::parked_request, std::bind_front(&ParkedListRelay::on_request, this));
  links.handle(LinkMessage::parked_report, std::bind_front(&ParkedListRelay::on_report, this));
}

void ParkedListRelay::collect(Value entries, const resume::ParkedQuery& wanted,
                              std::function<void(Value)> done) {
  if (queries_.size() >= kMaxParkedQueries) finish(queries_.begin()->first);
  const std::uint64_t id = ++last_query_;
  Query& query = queries_[id] = {std::move(entries), wanted, std::move(done),
                                 environment_.timers().now() + kParkedListTimeout};
  for (const auto& [member, link] : links_.all()) {
    if (link->health() != PeerLink::Health::up) continue;
    link->send(LinkMessage::parked_request, id, std::uint64_t{wanted.limit},
               static_cast<std::uint8_t>(wanted.authid.has_value()), wanted.authid.value_or(""),
               wanted.contains);
    query.awaited.insert(member);
  }
  if (query.awaited.empty()) return finish(id);
  if (!timer_.running()) timer_.start_at(query.deadline);
}

void ParkedListRelay::on_request(PeerLink& link, wire::Reader& fields) const {
  std::uint64_t id = 0;
  std::uint64_t limit = 0;
  std::uint8_t has_authid = 0;
  std::string_view authid;
  fields.read(id, limit, has_authid, authid);
  // An earlier release neither sends nor reads this.
  const std::string_view contains = fields.rest().empty() ? "" : fields.text();
  const Value entries = environment_.resumable_clients.parked().describe(
      {has_authid != 0 ? std::optional(std::string(authid)) : std::nullopt, std::string(contains),
       limit});
  link.send(LinkMessage::parked_report, id, wire::pack(entries));
}

void ParkedListRelay::on_report(PeerLink& link, wire::Reader& fields) {
  const auto found = queries_.find(fields.get<std::uint64_t>());
  if (found == queries_.end()) return;
  Query& query = found->second;
  for (Value& entry : wire::unpack(fields.text())) {
    if (query.wanted.matches(entry.at("authid").get_ref<const std::string&>()))
      query.entries.push_back(std::move(entry));
  }
  query.awaited.erase(link.member());
  if (query.awaited.empty()) finish(found->first);
}

void ParkedListRelay::finish_overdue() {
  while (!queries_.empty()) {
    const auto& [id, oldest] = *queries_.begin();
    if (oldest.deadline > environment_.timers().now()) return timer_.start_at(oldest.deadline);
    finish(id);
  }
}

void ParkedListRelay::finish(std::uint64_t id) {
  Query query = std::move(queries_.extract(id).mapped());
  resume::keep_largest(query.entries, query.wanted.limit);
  query.done(std::move(query.entries));
}

}  // namespace spillway::cluster
