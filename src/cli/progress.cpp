#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <system_error>

#include "cli/interrupt.h"
#include "core/text.h"

namespace arenaplan::cli {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> is_showing = false;

bool has_terminal() {
  const char* const kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

/// A job in the background would draw over the shell's prompt.
bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

/// A line that wrapped could not be drawn over.
std::size_t usable_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1U : 79U;
}

bool put(std::string_view bytes) { return write(STDERR_FILENO, bytes.data(), bytes.size()) > 0; }

}  // namespace

ProgressLine::ProgressLine(Clock::time_point start) : start_(start) {
  if (!has_terminal()) return;
  try {
    drawer_ = std::thread([this] { draw_until_done(); });
  } catch (const std::system_error&) {
    done_ = true;  // No thread can be had, and the plan matters more than the line.
  }
}

ProgressLine::~ProgressLine() {
  if (!drawer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  wake_.notify_one();
  drawer_.join();
  erase();
}

void ProgressLine::update(Bytes bytes, Bytes lower_bound) {
  const std::lock_guard lock(mutex_);
  best_and_bound_ = {bytes, lower_bound};
}

void ProgressLine::erase() {
  if (is_showing.exchange(false)) put("\r\x1b[K");
}

void ProgressLine::draw_until_done() {
  std::unique_lock lock(mutex_);
  for (auto next = start_ + 1s; !wake_.wait_until(lock, next, [this] { return done_; });
       next = Clock::now() + 200ms) {
    const std::string line = describe();
    lock.unlock();  // A terminal that is held must not hold the search.
    if (!is_in_background()) {
      is_showing = true;
      put(text("\r{}\x1b[K", line.substr(0, usable_columns())));
    }
    lock.lock();
  }
}

std::string ProgressLine::describe() const {
  const auto elapsed = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_);
  std::string line = text("{}, {} s", is_interrupted() ? "stopping" : "planning", elapsed.count());
  if (best_and_bound_) {
    line += text(": best {} bytes, lower bound {}", with_commas(best_and_bound_->first),
                 with_commas(best_and_bound_->second));
  }
  return line;
}

}  // namespace arenaplan::cli
