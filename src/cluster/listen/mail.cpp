#include "cluster/listen/mail.hpp"

namespace spillway::cluster {

Mail::Mail(const Environment& environment, Membership& membership, Links& links)
    : membership_(membership), links_(links), sorter_(environment, [this] { sort(); }) {
  membership.add_part(*this);
}

void Mail::read(Record kind, Reader reader) {
  readers_[kind] = std::move(reader);
  links_.handle(kind, [this, kind](Link& /*link*/, wire::Reader& fields) {
    incoming_.push_back({fields.get<Position>(), membership_.self(), kind, fields.get<SessionId>(),
                         Frame::copy_of(fields.text())});
    sorter_.request();
  });
}

void Mail::send(MemberId to, Record kind, SessionId session, FrameRef frame) {
  outgoing_.push_back({membership_.log().proposed(), to, kind, session, std::move(frame)});
  sorter_.request();
}

void Mail::sort() {
  const Log& log = membership_.log();
  for (; !outgoing_.empty() && outgoing_.front().due <= log.settled(); outgoing_.pop_front()) {
    Letter& letter = outgoing_.front();
    letter.due = log.applied();
    if (letter.to == membership_.self()) {
      incoming_.push_back(std::move(letter));
    } else if (Link* link = links_.find(letter.to)) {
      link->send(letter.kind, letter.due, letter.session, letter.frame->bytes());
    }
  }
  for (; !incoming_.empty() && incoming_.front().due <= log.applied(); incoming_.pop_front()) {
    const Letter& letter = incoming_.front();
    auto message = decoder_.decode(Serializer::msgpack, letter.frame->bytes());
    if (message) readers_.at(letter.kind)(letter.session, *message);
  }
}

void Mail::on_exited() {
  outgoing_.clear();
  incoming_.clear();
}

}  // namespace spillway::cluster
