#include "router/seat.hpp"

#include "router/link.hpp"

namespace spillway::router {

void Seat::send(const FrameRef& frame) {
  if (is_with_link()) return link_.deliver(frame);
  hosted_.home.hand_off(link_worker_, link_, frame);
}

void Seat::set_policy(const SlowClientPolicy& policy) {
  tell_link([this, policy] { link_.set_policy(policy); });
}

void Seat::pause(bool paused) {
  tell_link([this, paused] { link_.pause_for_realm(paused); });
}

void Seat::report_backlog(std::function<void(const policy::BacklogReport&)> answer) {
  tell_link([this, answer = std::move(answer)] {
    link_worker_.hand_off(hosted_.home, [answer, report = link_.report()] { answer(report); });
  });
}

void Seat::close(policy::Farewell farewell) {
  tell_link([this, farewell = std::move(farewell)] { link_.close(farewell); });
}

void Seat::tell_link(Task task) {
  if (is_with_link()) return task();
  hosted_.home.hand_off(link_worker_, std::move(task));
}

}  // namespace spillway::router
