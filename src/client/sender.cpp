#include "client/sender.hpp"

#include <string>

#include "client/errors.hpp"
#include "client/session.hpp"

namespace spillway::client {

FrameRef Sender::checked(FrameRef frame) const {
  if (!frame) throw cannot_encode(channel_.serializer());
  if (frame->size() > channel_.max_message()) {
    throw Error(kTooLarge, "a message of " + std::to_string(frame->size()) +
                               " bytes is past the router's limit of " +
                               std::to_string(channel_.max_message()));
  }
  return frame;
}

void Sender::send_next(FrameRef frame, const std::shared_ptr<Request>& awaiting) {
  const RequestId id = last_id_ = next_id(last_id_);
  if (awaiting) {
    awaiting->id = id;
    remember(awaiting);
  }
  if (!channel_.send(std::move(frame))) {
    take(id);
    throw session_ended();
  }
}

void Sender::remember(const std::shared_ptr<Request>& request) {
  const std::lock_guard lock(table_mutex_);
  awaiting_.emplace(request->id, request);
  if (request->deadline.load() == Instant::max()) return;
  const auto entry = deadlines_.emplace(request->deadline.load(), request->id).first;
  if (entry == deadlines_.begin()) channel_.wake();
}

std::shared_ptr<Request> Sender::restart_timeout(RequestId id) {
  const std::lock_guard lock(table_mutex_);
  const auto found = awaiting_.find(id);
  if (found == awaiting_.end()) return nullptr;
  Request& request = *found->second;
  if (request.timeout && !request.settled()) {
    deadlines_.erase({request.deadline.load(), id});
    request.deadline = deadline_after(*request.timeout);
    deadlines_.emplace(request.deadline.load(), id);
  }
  return found->second;
}

std::shared_ptr<Request> Sender::take(RequestId id) {
  const std::lock_guard lock(table_mutex_);
  auto node = awaiting_.extract(id);
  if (!node) return nullptr;
  deadlines_.erase({node.mapped()->deadline.load(), id});
  return std::move(node.mapped());
}

std::vector<std::shared_ptr<Request>> Sender::take_overdue(Instant now) {
  const std::lock_guard lock(table_mutex_);
  std::vector<std::shared_ptr<Request>> overdue;
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    overdue.push_back(std::move(awaiting_.extract(deadlines_.begin()->second).mapped()));
    deadlines_.erase(deadlines_.begin());
  }
  return overdue;
}

std::vector<std::shared_ptr<Request>> Sender::take_all() {
  const std::lock_guard lock(table_mutex_);
  std::vector<std::shared_ptr<Request>> all;
  all.reserve(awaiting_.size());
  for (auto& [id, request] : awaiting_) all.push_back(std::move(request));
  awaiting_.clear();
  deadlines_.clear();
  return all;
}

Instant Sender::next_deadline() const {
  const std::lock_guard lock(table_mutex_);
  return deadlines_.empty() ? Instant::max() : deadlines_.begin()->first;
}

}  // namespace spillway::client
