#include "client/in_flight_window.hpp"

#include <utility>

#include "client/errors.hpp"
#include "client/session.hpp"

namespace spillway::client {

InFlightWindow::InFlightWindow(Client::Impl& session, std::size_t size)
    : session_(session), size_(size) {
  if (size == 0) throw Error(kInvalidArgument, "max_in_flight must be above zero");
}

PendingCall InFlightWindow::add(const std::function<void(const std::shared_ptr<Request>&)>& send) {
  std::unique_lock lock(mutex_);
  drop_answered();
  while (requests_.size() >= size_) await_oldest(lock);
  auto request = session_.new_request();
  send(request);
  requests_.push_back(request);
  return PendingCall(std::move(request));
}

void InFlightWindow::flush() {
  std::unique_lock lock(mutex_);
  // Other threads may go on adding.
  const std::uint64_t end = dropped_ + requests_.size();
  while (dropped_ < end) await_oldest(lock);
  if (const auto failure = std::exchange(failure_, std::nullopt)) throw Error(*failure);
}

void InFlightWindow::drop_answered() {
  for (; !requests_.empty() && requests_.front()->settled(); ++dropped_) {
    if (!failure_) failure_ = requests_.front()->error();
    requests_.pop_front();
  }
}

void InFlightWindow::await_oldest(std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<Request> oldest = requests_.front();
  lock.unlock();
  session_.wait_until_settled(*oldest);
  lock.lock();
  drop_answered();
}

}  // namespace spillway::client
