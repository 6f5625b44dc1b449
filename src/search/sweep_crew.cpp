#include "search/sweep_crew.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "support/interrupt.h"

namespace ok {
namespace {

constexpr std::chrono::milliseconds kLookAgain(50);

class Crew {
 public:
  Crew(const Connect& connect, const CrewOrders& orders)
      : connect_(connect), orders_(orders), tries_(orders.tasks) {
    for (size_t task = 0; task < orders.tasks; ++task) waiting_.push_back(task);
  }

  // This thread only hires, since any worker may be left waiting for its site when all is done.
  std::exception_ptr run(std::unique_ptr<Worker> first) {
    std::vector<std::jthread> jobs;
    std::unique_lock lock(mutex_);
    while (has_work() || in_hand_ > 0) {
      const size_t wanted = std::max<size_t>(orders_.workers_wanted(), 1);
      for (; has_work() && jobs.size() < wanted; ++working_) {
        jobs.emplace_back(
            [this, worker = std::exchange(first, nullptr)]() mutable { work(std::move(worker)); });
      }
      if (working_ == 0) break;
      changed_.wait_for(lock, kLookAgain);
    }
    const bool is_stranded = has_work();
    lock.unlock();
    first.reset();
    connect_->shut_down();
    jobs.clear();
    return is_stranded ? stranding_ : failure_;
  }

 private:
  bool has_work() const {
    return !waiting_.empty() && !failure_ && !stop_requested() && !orders_.is_over();
  }

  void work(std::unique_ptr<Worker> worker) {
    try {
      while (is_needed(worker != nullptr)) {
        if (!worker) worker = std::make_unique<Worker>(connect_);
        worker->start_if_needed();  // before taking a task, which a warm worker could start sooner
        if (!orders_.accepts(*worker)) throw NoWorker("no worker is left with the sweep's GPU.");
        do_one_task(*worker);
        // One that moved crowds another site. A new one tries the lost site, with no task waiting.
        if (worker->has_moved() || worker->why_stranded()) worker.reset();
      }
    } catch (const NoWorker&) {
      leave(&stranding_);
    } catch (const Interrupted&) {
      leave(nullptr);
    } catch (const std::exception&) {
      leave(&failure_);
    }
  }

  // If not, the job counts as ended.
  bool is_needed(bool has_worker) {
    const std::scoped_lock lock(mutex_);
    if (has_work() && (has_worker || working_ <= std::max<size_t>(orders_.workers_wanted(), 1))) {
      return true;
    }
    --working_;
    changed_.notify_one();
    return false;
  }

  // Keeps the error in hand, if it is the first of its kind.
  void leave(std::exception_ptr* kept) {
    const std::scoped_lock lock(mutex_);
    if (kept != nullptr && !*kept) *kept = std::current_exception();
    --working_;
    changed_.notify_one();
  }

  void do_one_task(Worker& worker) {
    std::unique_lock lock(mutex_);
    if (!has_work()) return;
    const size_t task = waiting_.front();
    waiting_.pop_front();
    ++in_hand_;
    lock.unlock();
    try {
      const TaskEnd end = orders_.run(worker, task);
      lock.lock();
      if (end == TaskEnd::PutOff) put_off_.push_back(task);
    } catch (const NoWorker& error) {
      lock.lock();
      if (++tries_[task] < kMostTries) {
        waiting_.push_front(task);
      } else {
        orders_.abandon(task, error.what());
      }
    } catch (const Interrupted&) {
      lock.lock();
    } catch (const std::exception&) {
      lock.lock();
      if (!failure_) failure_ = std::current_exception();
    }
    if (--in_hand_ == 0 && waiting_.empty() && !put_off_.empty()) {
      waiting_.push_back(put_off_.front());
      put_off_.pop_front();
    }
  }

  const Connect& connect_;
  const CrewOrders& orders_;
  std::mutex mutex_;  // guards what follows
  std::condition_variable changed_;
  std::deque<size_t> waiting_;
  std::deque<size_t> put_off_;
  std::vector<int> tries_;
  size_t in_hand_ = 0;
  size_t working_ = 0;
  std::exception_ptr failure_;
  std::exception_ptr stranding_;
};

}  // namespace

std::exception_ptr run_crew(std::unique_ptr<Worker> first, const Connect& connect,
                            const CrewOrders& orders) {
  return Crew(connect, orders).run(std::move(first));
}

}  // namespace ok
