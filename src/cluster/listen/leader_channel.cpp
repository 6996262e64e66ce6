#include "cluster/listen/leader_channel.hpp"

#include "base/log.hpp"
#include "cluster/link/damage.hpp"

namespace spillway::cluster {

LeaderChannel::LeaderChannel(const Environment& environment, Membership& membership,
                             PeerLinks& links)
    : membership_(membership),
      links_(links),
      deliver_task_(environment, [this] { deliver_ready(); }) {
  membership.add_observer(*this);
}

void LeaderChannel::set_handler(LinkMessage kind, Handler handler) {
  handlers_[kind] = std::move(handler);
  links_.handle(kind, [this, kind](PeerLink& /*link*/, wire::Reader& fields) {
    incoming_.push_back({fields.get<Position>(), membership_.self(), kind, fields.get<SessionId>(),
                         Frame::copy_of(fields.text())});
    deliver_task_.request();
  });
}

void LeaderChannel::send(MemberId to, LinkMessage kind, SessionId session, FrameRef frame) {
  outgoing_.push_back({membership_.log().proposed(), to, kind, session, std::move(frame)});
  deliver_task_.request();
}

void LeaderChannel::deliver_ready() {
  const Log& log = membership_.log();
  for (; !outgoing_.empty() && outgoing_.front().due <= log.settled(); outgoing_.pop_front()) {
    QueuedMessage& queued = outgoing_.front();
    queued.due = log.applied();
    if (queued.to == membership_.self()) {
      incoming_.push_back(std::move(queued));
    } else if (PeerLink* link = links_.find(queued.to)) {
      link->send(queued.kind, queued.due, queued.session, queued.frame->bytes());
    }
  }
  for (; !incoming_.empty() && incoming_.front().due <= log.applied(); incoming_.pop_front()) {
    const QueuedMessage& queued = incoming_.front();
    auto message = decoder_.decode(Serializer::msgpack, queued.frame->bytes());
    if (!message) continue;
    const auto damage =
        damage_found_by([&] { handlers_.at(queued.kind)(queued.session, *message); });
    if (damage) spdlog::error("dropped a damaged message about listeners: {}", damage->message);
  }
}

void LeaderChannel::on_node_left() {
  outgoing_.clear();
  incoming_.clear();
}

}  // namespace spillway::cluster
