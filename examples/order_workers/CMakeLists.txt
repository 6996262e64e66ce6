# tests/stock/test_order_workers.py runs it.
add_executable(order_worker worker.cpp)
spillway_defaults(order_worker)
target_link_libraries(order_worker PRIVATE spillway::spillway)
