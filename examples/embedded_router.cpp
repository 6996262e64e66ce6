// A router inside a program, with two clients and no socket.
#include <future>
#include <iostream>
#include <spillway/router.hpp>

int main() try {
  std::promise<std::string> greeting;
  spillway::Router router;
  spillway::Client alice = router.connect();
  spillway::Client bob = router.connect();

  alice.subscribe("greetings", [&](const spillway::Event& event) {
    greeting.set_value(event.args().at(0).get<std::string>());
  });
  bob.publish("greetings", "hello");
  std::cout << "greetings: " << greeting.get_future().get() << '\n';

  alice.register_procedure("add", [](const spillway::Invocation& call) {
    call.reply(call.args().at(0).get<int>() + call.args().at(1).get<int>());
  });
  std::cout << "2 + 3 = " << bob.call("add", {2, 3}).value() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
