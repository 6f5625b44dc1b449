// Shares a list of tasks among workers, a thread each, so that every task is done once.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>

#include "eval/worker.h"

namespace ok {

// A task that is put off runs again after all the others, while no other is in hand.
enum class TaskEnd : uint8_t { Done, PutOff };

// Any thread may call these.
struct CrewOrders {
  size_t tasks = 0;
  std::function<size_t()> workers_wanted;
  std::function<bool()> is_over;  // no task starts once it is true
  std::function<bool(Worker&)> accepts;
  // If it throws NoWorker, the task goes back in line, a few times. Any other error stops the crew.
  std::function<TaskEnd(Worker&, size_t task)> run;
  std::function<void(size_t task, const std::string& cause)> abandon;
};

// Shuts `connect` down at the end. Returns the error that left tasks undone, if there was one.
std::exception_ptr run_crew(std::unique_ptr<Worker> first, const Connect& connect,
                            const CrewOrders& orders);

}  // namespace ok
